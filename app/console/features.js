// What can be read off a feature's profile.

/** The categories, the commonest first. */
export const commonest = ({ categories, histogram }) =>
  [...categories.keys()].sort((a, b) => histogram[b] - histogram[a]).map((index) => categories[index]);

/** Whether it is one number or category, and so has a typical value and can be an axis. */
export const isPlain = ({ kind }) => ["number", "duration", "category"].includes(kind);

export const typical = (feature) =>
  (isPlain(feature) ? (feature.type === "number" ? feature.median : commonest(feature)[0]) : null) ?? null;
