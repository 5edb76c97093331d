// Numbers and times, as people read them. What is unknown is a dash.

export const NOTHING = "–";

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const precise = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

export const count = (value) => (value == null ? NOTHING : whole.format(value));
export const rate = (value) => (value < 100 ? precise.format(value) : count(value));
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const timeOfDay = (moment) => clock.format(new Date(moment));
export const sum = (values) => values.reduce((total, value) => total + value, 0);

export function duration(ms) {
  if (ms == null) return NOTHING;
  return ms < 1000 ? `${precise.format(ms)} ms` : `${precise.format(ms / 1000)} s`;
}
