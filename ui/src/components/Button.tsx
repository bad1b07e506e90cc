import { LoaderCircle, type LucideIcon } from "lucide-react";
import type { ComponentProps } from "react";
import "./Button.css";

type Props = ComponentProps<"button"> & {
  look?: "plain" | "primary" | "danger" | "quiet";
  icon?: LucideIcon;
  /** A busy button ignores presses, but keeps the keyboard's focus. */
  busy?: boolean;
};

export function Button({ look = "plain", icon: Icon, busy = false, onClick, children, ...rest }: Props) {
  return (
    <button
      type="button"
      className="button"
      data-look={look}
      aria-disabled={busy || undefined}
      onClick={busy ? (event) => event.preventDefault() : onClick}
      {...rest}
    >
      {busy ? <LoaderCircle className="spin" /> : Icon && <Icon />}
      {children}
    </button>
  );
}

export function IconButton({ label, ...rest }: Props & { label: string; icon: LucideIcon }) {
  return <Button look="quiet" aria-label={label} title={label} data-square {...rest} />;
}
