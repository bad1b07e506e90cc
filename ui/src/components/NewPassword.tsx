import { TextField } from "./Field";

type Bound = { value: string; error: string | undefined; onChange: (value: string) => void };

export const passwordErrors = ({ password, repeated }: { password: string; repeated: string }) => ({
  password: password === "" ? "Choose a password." : undefined,
  repeated: password === repeated ? undefined : "The two passwords differ.",
});

export function NewPassword({ label, password, repeated }: { label: string; password: Bound; repeated: Bound }) {
  return (
    <div className="columns">
      <TextField label={label} type="password" hint="At least 8 characters." {...password} />
      <TextField label="Repeat password" type="password" {...repeated} />
    </div>
  );
}
