import { type ReactNode, useId } from "react";
import "./Page.css";

type PageProps = {
  title: string;
  about: ReactNode;
  actions?: ReactNode;
  /** A list takes the height that is left, and scrolls by itself. */
  fill?: boolean;
  children: ReactNode;
};

export function Page({ title, about, actions, fill = false, children }: PageProps) {
  return (
    <div className="page" data-fill={fill}>
      <header className="row">
        <div className="page-title">
          <h1>{title}</h1>
          <p className="muted">{about}</p>
        </div>
        {actions}
      </header>
      {children}
    </div>
  );
}

type CardProps = { title?: string; about?: ReactNode; actions?: ReactNode; children?: ReactNode };

export function Card({ title, about, actions, children }: CardProps) {
  const heading = useId();
  return (
    <section className="card stack" aria-labelledby={title && heading}>
      {title && (
        <div className="row">
          <div className="page-title">
            <h2 id={heading}>{title}</h2>
            {about && <p className="muted">{about}</p>}
          </div>
          {actions}
        </div>
      )}
      {children}
    </section>
  );
}

/** A row of labelled figures. */
export function Figures({ figures }: { figures: Record<string, ReactNode> }) {
  return (
    <dl className="figures">
      {Object.entries(figures).map(([label, figure]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>{figure}</dd>
        </div>
      ))}
    </dl>
  );
}
