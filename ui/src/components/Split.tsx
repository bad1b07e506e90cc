import { X } from "lucide-react";
import type { ReactNode } from "react";
import { IconButton } from "./Button";
import "./Split.css";

type Props = {
  /** Absent while no row is open. */
  title: string | undefined;
  details: ReactNode;
  onClose: () => void;
  children: ReactNode;
};

/** A list, and beside it the details of the row that is open. Esc closes them and returns to the list. */
export function Split({ title, details, onClose, children }: Props) {
  const close = (from: Element) => {
    from.closest(".split")?.querySelector<HTMLElement>("[role=grid]")?.focus({ preventScroll: true });
    onClose();
  };
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: it only hears keys from the controls inside it.
    <div className="split" onKeyDown={(event) => event.key === "Escape" && close(event.currentTarget)}>
      {children}
      {title !== undefined && (
        <section className="details stack" aria-label="Details">
          <div className="row">
            <h2 className="grow">{title}</h2>
            <IconButton label="Close details" icon={X} onClick={(event) => close(event.currentTarget)} />
          </div>
          {details}
        </section>
      )}
    </div>
  );
}
