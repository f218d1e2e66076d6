const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

export const count = (number) => number.toLocaleString("en");

export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const percent = (share) => `${threeDigits.format(share * 100)}%`;

export function duration(milliseconds) {
  if (milliseconds >= 1000) return `${threeDigits.format(milliseconds / 1000)} s`;
  return `${threeDigits.format(milliseconds)} ms`;
}

export function bytes(size) {
  if (size < 1000) return counted(size, "byte");
  const [unit, name] = size < 999_500 ? [1e3, "kB"] : size < 999.5e6 ? [1e6, "MB"] : [1e9, "GB"];
  return `${threeDigits.format(size / unit)} ${name}`;
}

/** The time of day, with the date unless it is today's. */
export function moment(date) {
  const today = date.toDateString() === new Date().toDateString();
  const time = date.toLocaleTimeString([], { hourCycle: "h23" });
  return today ? time : `${date.toLocaleDateString([], { dateStyle: "medium" })}, ${time}`;
}

export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** `not_allowed` as "Not allowed". */
export const spoken = (code) => capitalised(String(code).replaceAll("_", " "));

/** Spell out the characters that would reorder the text around them. */
export function inOrder(text) {
  return text.replace(
    /[\u202a-\u202e\u2066-\u2069]/g,
    (one) => `\\u${one.charCodeAt(0).toString(16)}`,
  );
}
