import { type ComponentProps, useEffect, useRef, useState } from "react";
import type { Failure } from "../api/session";

type Errors<Values> = { [Name in keyof Values]?: string | undefined };

/** What was typed and what is wrong with it. An error leaves its field when that is edited; the text never does. */
export function useFields<Values extends object>(initial: Values) {
  const [values, setValues] = useState(initial);
  const [errors, setErrors] = useState<Errors<Values>>({});
  const set = (changed: Partial<Values>) => {
    setValues((old) => ({ ...old, ...changed }));
    setErrors((old) => ({ ...old, ...Object.fromEntries(Object.keys(changed).map((name) => [name, undefined])) }));
  };
  return {
    values,
    errors,
    set,
    /** Marks the fields at fault, and tells whether there were none. */
    check(found: Errors<Values>) {
      setErrors(found);
      return Object.values(found).every((error) => error === undefined);
    },
    /** For a task: shows a failure at the field that Rust names, if this form has it. `names` maps Rust's to ours. */
    blame:
      (names: Record<string, keyof Values> = {}) =>
      ({ field, message }: Failure) => {
        const name = names[field ?? ""] ?? field;
        if (name === null || !(name in values)) return false;
        setErrors({ [name]: message } as Errors<Values>);
        return true;
      },
    bind: <Name extends keyof Values>(name: Name) => ({
      value: values[name],
      error: errors[name],
      onChange: (value: Values[Name]) => set({ ...({} as Partial<Values>), [name]: value }),
    }),
  };
}

export type Fields<Values extends object> = ReturnType<typeof useFields<Values>>;

export const required = (text: string, advice: string) => (text.trim() === "" ? advice : undefined);

/** Enter submits it, and the first field at fault then takes the focus. */
export function Form({ onSubmit, ...rest }: Omit<ComponentProps<"form">, "onSubmit"> & { onSubmit: () => unknown }) {
  const form = useRef<HTMLFormElement>(null);
  const [tries, setTries] = useState(0);
  useEffect(() => {
    const field = tries > 0 ? form.current?.querySelector<HTMLElement>('[aria-invalid="true"]') : null;
    field?.closest("details")?.setAttribute("open", "");
    field?.focus();
  }, [tries]);
  return (
    <form
      ref={form}
      className="stack"
      noValidate
      onSubmit={async (event) => {
        event.preventDefault();
        event.stopPropagation();
        await onSubmit();
        setTries((old) => old + 1);
      }}
      {...rest}
    />
  );
}
