// What can be read off a feature's profile.

/** The categories, the commonest first. */
export const commonest = ({ categories, histogram }) =>
  [...categories.keys()].sort((a, b) => histogram[b] - histogram[a]).map((index) => categories[index]);

export const typical = (feature) => (feature.type === "number" ? feature.median : commonest(feature)[0]) ?? null;
