import { CircleCheck, CircleX, Info, LoaderCircle, type LucideIcon, TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";
import "./Notice.css";

/** Amber means "needs you", and red "failed". */
export type Tone = "neutral" | "info" | "good" | "attention" | "bad";

const SHAPES = { neutral: Info, info: Info, good: CircleCheck, attention: TriangleAlert, bad: CircleX };

type NoticeProps = { tone: Tone; title?: string; action?: ReactNode; children?: ReactNode };

export function Notice({ tone, title, action, children }: NoticeProps) {
  const Shape = SHAPES[tone];
  return (
    <div className="notice" data-tone={tone} role={tone === "bad" ? "alert" : "status"}>
      <Shape />
      <div className="grow">
        {title && <strong>{title}</strong>}
        <div>{children}</div>
      </div>
      {action}
    </div>
  );
}

/** A state is a word and a shape, never a colour alone. */
export function Badge({ tone, icon, children }: { tone: Tone; icon?: LucideIcon; children: ReactNode }) {
  const Shape = icon ?? SHAPES[tone];
  return (
    <span className="badge" data-tone={tone}>
      <Shape />
      {children}
    </span>
  );
}

export function Emblem({ tone = "neutral", icon: Icon }: { tone?: Tone; icon: LucideIcon }) {
  return (
    <span className="emblem" data-tone={tone}>
      <Icon />
    </span>
  );
}

export function Empty({
  tone = "neutral",
  icon,
  title,
  action,
  children,
}: Partial<NoticeProps> & { icon: LucideIcon }) {
  return (
    <div className="empty">
      <Emblem tone={tone} icon={icon} />
      <h2>{title}</h2>
      <p className="muted">{children}</p>
      {action}
    </div>
  );
}

export function Busy({ action, children }: { action?: ReactNode; children: ReactNode }) {
  return (
    <div className="row busy">
      <LoaderCircle className="spin" />
      <span className="grow">{children}</span>
      {action}
    </div>
  );
}
