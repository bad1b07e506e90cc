import { ChevronDown, CircleAlert, Search } from "lucide-react";
import { type ComponentProps, type ReactNode, useId } from "react";
import "./Field.css";

type Labelled = { label: string; hint?: ReactNode; error?: string | undefined };
type Wiring = { id: string; "aria-invalid": boolean; "aria-describedby": string };
type Bound<Tag extends "input" | "textarea" | "select", Value = string> = Omit<
  ComponentProps<Tag>,
  "value" | "onChange"
> & { value: Value; onChange: (value: Value) => void };

/** Names and addresses are not prose. */
const VERBATIM = { spellCheck: false, autoCapitalize: "off", autoCorrect: "off", autoComplete: "off" } as const;

function Field({ label, hint, error, children }: Labelled & { children: (wiring: Wiring) => ReactNode }) {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      <div className="field-control">
        {children({ id, "aria-invalid": error !== undefined, "aria-describedby": `${id}-note` })}
      </div>
      <div id={`${id}-note`} className="field-note">
        {error === undefined ? (
          hint
        ) : (
          <p role="alert">
            <CircleAlert />
            {error}
          </p>
        )}
      </div>
    </div>
  );
}

export function TextField(props: Labelled & Bound<"input"> & { beside?: ReactNode }) {
  const { label, hint, error, onChange, beside, ...rest } = props;
  return (
    <Field label={label} hint={hint} error={error}>
      {(wiring) => (
        <>
          <input className="input" onChange={(it) => onChange(it.target.value)} {...VERBATIM} {...wiring} {...rest} />
          {beside}
        </>
      )}
    </Field>
  );
}

export function TextArea({ label, hint, error, onChange, ...rest }: Labelled & Bound<"textarea">) {
  return (
    <Field label={label} hint={hint} error={error}>
      {(wiring) => (
        <textarea
          className="input mono"
          onChange={(it) => onChange(it.target.value)}
          {...VERBATIM}
          {...wiring}
          {...rest}
        />
      )}
    </Field>
  );
}

/** Each is a value and its words. */
export type Options<Value extends string> = readonly (readonly [Value, string])[];
type SelectProps<Value extends string> = Bound<"select", Value> & { options: Options<Value> };

export function Select<Value extends string>({ options, onChange, ...rest }: SelectProps<Value>) {
  return (
    <span className="select">
      <select className="input" onChange={(it) => onChange(it.target.value as Value)} {...rest}>
        {options.map(([value, words]) => (
          <option key={value} value={value}>
            {words}
          </option>
        ))}
      </select>
      <ChevronDown />
    </span>
  );
}

export function SelectField<Value extends string>({ label, hint, error, ...rest }: Labelled & SelectProps<Value>) {
  return (
    <Field label={label} hint={hint} error={error}>
      {(wiring) => <Select {...wiring} {...rest} />}
    </Field>
  );
}

export function SearchBox({ label, onChange, ...rest }: Bound<"input"> & { label: string }) {
  return (
    <span className="search">
      <Search />
      <input
        type="search"
        className="input"
        aria-label={label}
        placeholder={label}
        onChange={(it) => onChange(it.target.value)}
        {...VERBATIM}
        {...rest}
      />
    </span>
  );
}

export function Checkbox({ label, value, onChange, ...rest }: Bound<"input", boolean> & { label: ReactNode }) {
  return (
    <label className="check">
      <input type="checkbox" checked={value} onChange={(it) => onChange(it.target.checked)} {...rest} />
      <span>{label}</span>
    </label>
  );
}

type SegmentsProps<Value extends string> = {
  label: string;
  options: Options<Value>;
  value: Value;
  onChange: (value: Value) => void;
};

/** One of a few, all in sight. */
export function Segments<Value extends string>({ label, options, value, onChange }: SegmentsProps<Value>) {
  const name = useId();
  return (
    <fieldset className="field">
      <legend>{label}</legend>
      <div className="segments">
        {options.map(([option, words]) => (
          <label key={option}>
            <input type="radio" name={name} checked={option === value} onChange={() => onChange(option)} />
            {words}
          </label>
        ))}
      </div>
    </fieldset>
  );
}
