import { portError, splitAddress } from "../words/address";
import { TextField } from "./Field";
import { type Fields, required } from "./Form";
import "./AddressFields.css";

export type Address = { host: string; port: string };

export const addressErrors = ({ host, port }: Address) => ({
  host: required(host, "Enter the server's name or IP address."),
  port: portError(port),
});

type Props = { fields: Pick<Fields<Address>, "values" | "errors" | "set">; label?: string; hint?: string };

export function AddressFields({ fields: { values, errors, set }, label = "Server name", hint }: Props) {
  const moveTypedPort = () => {
    const split = splitAddress(values.host, values.port);
    if (split.host !== values.host) set(split);
  };
  return (
    <div className="address">
      <TextField
        label={label}
        hint={hint}
        value={values.host}
        error={errors.host}
        onChange={(host) => set({ host })}
        onBlur={moveTypedPort}
      />
      <TextField
        label="Port"
        inputMode="numeric"
        value={values.port}
        error={errors.port}
        onChange={(port) => set({ port })}
      />
    </div>
  );
}
