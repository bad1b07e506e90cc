import { useRef } from "react";
import { call, Failure } from "../api/session";
import { commands } from "../bindings";
import type { Address } from "../components/AddressFields";
import type { Fields } from "../components/Form";
import { splitAddress } from "../words/address";

type Invitation = Address & { code: string };

/** Binds a form's code field, so that a whole code fills in the server's name and port. */
export function useInvitation({
  values,
  errors,
  set,
  check,
}: Pick<Fields<Invitation>, "values" | "errors" | "set" | "check">) {
  const latest = useRef("");
  const read = (code: string) => call(commands.readInvitation(code));
  return {
    value: values.code,
    error: errors.code,
    onChange(code: string) {
      latest.current = code;
      set({ code });
      const fill = ({ address }: { address: string }) => latest.current === code && set(splitAddress(address));
      // A code may be incomplete until its field is left.
      read(code).then(fill, () => {});
    },
    onBlur() {
      if (values.code.trim() !== "")
        read(values.code).catch((thrown) => check({ ...errors, code: Failure.of(thrown).message }));
    },
  };
}
