// Numbers and opinions, in words.

export const count = (number) => number.toLocaleString("en");
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;

/** Rounding must not make a prediction look certain. */
export const chance = (probability) => percent(Math.min(Math.max(probability, 0.01), 0.99));

/** Ratings travel in 200 steps, so more digits would show only how they were rounded. */
export function rating(value, [low, high], { isEstimate = false } = {}) {
  const digits = Math.max(0, Math.ceil(Math.log10(20 / (high - low))));
  const fixed = value.toFixed(digits);
  return isEstimate ? fixed : String(Number(fixed));
}

export function opinion(value, scale) {
  if (value === null) return "Pass";
  return typeof value === "number" ? rating(value, scale) : value ? "Yes" : "No";
}

export const groupLetter = (index) => String.fromCharCode(65 + index);
