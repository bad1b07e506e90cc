import { type ReactNode, useId, useLayoutEffect, useRef } from "react";
import "./Dialog.css";

type Props = { title: string; onClose: () => void; bare?: boolean; children: ReactNode };

/** Open for as long as it is rendered. The platform's dialog holds the focus, and gives it back. */
export function Dialog({ title, onClose, bare = false, children }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const heading = useId();
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    element?.querySelector<HTMLElement>("input, textarea, select, button")?.focus();
    return () => element?.close();
  }, []);
  return (
    <dialog
      ref={dialog}
      className="dialog"
      data-bare={bare}
      aria-labelledby={heading}
      onKeyDown={(event) => {
        if (event.key !== "Escape") return;
        event.preventDefault();
        event.stopPropagation();
        onClose();
      }}
      onCancel={onClose}
    >
      <h2 id={heading} className={bare ? "unseen" : undefined}>
        {title}
      </h2>
      {children}
    </dialog>
  );
}

export function Actions({ children }: { children: ReactNode }) {
  return <div className="row actions">{children}</div>;
}
