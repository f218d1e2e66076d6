// JSON that keeps every digit. A double would round a 64-bit ID, and a person would then approve,
// or send, a number other than the one that they see.

const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;

export const isNumberText = (text) => NUMBER.test(text);

export const isNumber = (value) => typeof value === "number" || Boolean(JSON.isRawJSON?.(value));

export const isContainer = (value) =>
  typeof value === "object" && value !== null && !isNumber(value);

export const isObject = (value) => isContainer(value) && !Array.isArray(value);

export const pretty = (value) => JSON.stringify(value, null, 2);

export function parse(text) {
  return JSON.parse(text, (key, value, context) => {
    const beyondDoubles = typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
    return beyondDoubles && context?.source ? JSON.rawJSON(context.source) : value;
  });
}
