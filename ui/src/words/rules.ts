/** The choices for an incoming deletion, for a domain or one table. Empty leaves the default. */
export const DELETIONS = [
  ["", "Default"],
  ["review", "Wait for my approval"],
  ["guarded", "Apply, unless there are very many"],
  ["apply", "Always apply"],
  ["ignore", "Ignore"],
] as const;

export const DELETIONS_HINT =
  "By default, deletions from upstream wait for approval, and a branch's are applied unless there are very many.";
