import { memo } from "react";
import type { Lag } from "../../bindings";
import { count, span } from "../../words";
import { BANDS, MARKS } from "./lag";

/** A young history still fills only its share of the width, so that one sample does not look like days. */
const FEWEST_STEPS = 36;
/** In one node's line, a worse band is also a taller bar. */
const HEIGHTS = [0.25, 0.5, 0.75, 1, 1];

/** One outline for each band. `shares` gives the heights, from 0 to 1, that the bands have at a step. */
function outlines(steps: number, shares: (step: number) => number[]) {
  const paths = BANDS.map(() => "");
  for (let step = 0; step < steps; step++) {
    let floor = 1;
    for (const [band, share] of shares(step).entries()) {
      if (share > 0) paths[band] += `M${step} ${floor}v${-share}h1v${share}z`;
      floor -= share;
    }
  }
  return paths;
}

type Props = { lag: Lag | undefined; node?: string; height: number };

/** Lag over time, oldest at the left: one node's band, or the share of all nodes in each band. */
export const LagChart = memo(({ lag, node, height }: Props) => {
  const nodes = lag?.nodes ?? {};
  const lines = node === undefined ? Object.values(nodes) : Object.hasOwn(nodes, node) ? [nodes[node] ?? ""] : [];
  const steps = lines[0]?.length ?? 0;
  const totals = BANDS.map(() => 0);
  const paths = outlines(steps, (step) => {
    const counts = [...MARKS].map((mark) => lines.reduce((sum, line) => sum + Number(line[step] === mark), 0));
    for (const [band, inBand] of counts.entries()) totals[band] = (totals[band] ?? 0) + inBand;
    return counts.map((inBand, band) => (lines.length === 1 ? inBand * (HEIGHTS[band] ?? 1) : inBand / lines.length));
  });
  const known = totals.reduce((sum, it) => sum + it, 0);
  const width = Math.max(steps, FEWEST_STEPS);
  const level = Math.round(((totals[0] ?? 0) / known) * 100);
  const words = lag && known > 0 ? `Level ${level}% of the last ${span(steps * lag.step_seconds)}` : "No history yet";
  return (
    <svg
      className="lag-chart"
      height={height}
      viewBox={`${steps - width} 0 ${width} 1`}
      preserveAspectRatio="none"
      role="img"
    >
      <title>{words}</title>
      {BANDS.map((band, at) => (
        <path key={band} d={paths[at]} data-band={band} />
      ))}
    </svg>
  );
});

export function lagTitle(lags: (Lag | undefined)[]) {
  const seconds = lags.map((lag) =>
    lag ? Math.max(Object.values(lag.nodes)[0]?.length ?? 0, FEWEST_STEPS) * lag.step_seconds : 0,
  );
  return new Set(seconds).size === 1 && seconds[0]
    ? `Lag, last ${count(Math.round(seconds[0] / 3600), "hour")}`
    : "Lag over time";
}
