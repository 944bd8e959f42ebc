/** How a setting is spelled in the URL. `read` gives undefined for text that it cannot use. */
export interface Codec<T> {
  initial: T;
  read(text: string): T | undefined;
  write(value: T): string;
}

export const text: Codec<string> = { initial: "", read: (value) => value, write: String };

/** For names, where an empty string differs from an absent value. */
export const name: Codec<string | null> = { initial: null, read: (value) => value, write: String };

export const flag = (initial: boolean): Codec<boolean> => ({
  initial,
  read: (value) => (value === "1" ? true : value === "0" ? false : undefined),
  write: (value) => (value ? "1" : "0"),
});

/** The first choice is the initial one. */
export const oneOf = <const T extends string>(...choices: [T, ...T[]]): Codec<T> => ({
  initial: choices[0],
  read: (value) => choices.find((choice) => choice === value),
  write: String,
});

function readAmount(value: string): number | undefined {
  const amount = Number(value);
  return value.trim() !== "" && Number.isFinite(amount) && amount >= 0 ? amount : undefined;
}

export const amount: Codec<number> = { initial: 0, read: readAmount, write: String };

export const amounts = (accept: (values: number[]) => boolean): Codec<number[] | null> => ({
  initial: null,
  read(value) {
    const values = value.split(",").map(readAmount);
    return values.every((one) => one !== undefined) && accept(values) ? values : undefined;
  },
  write: (values) => (values ?? []).map((value) => Math.round(value * 100) / 100).join(","),
});

export const indices = amounts((values) => values.every(Number.isSafeInteger));

export const index: Codec<number> = {
  initial: 0,
  read: (value) => (/^\d{1,15}$/.test(value) ? Number(value) : undefined),
  write: String,
};

export type TextPair = [string, string];

const isTexts = (length: number) => (value: unknown) =>
  Array.isArray(value) &&
  value.length === length &&
  value.every((part) => typeof part === "string");
const isTextPair = isTexts(2);

function json<T>(initial: T, accept: (value: unknown) => boolean): Codec<T> {
  return {
    initial,
    read(value) {
      try {
        const parsed = JSON.parse(value);
        return accept(parsed) ? parsed : undefined;
      } catch {
        return undefined;
      }
    },
    write: (value) => JSON.stringify(value),
  };
}

// Lists are JSON in one key, because TensorBoard drops repeated keys from the URL.
export const textPair = json<TextPair | null>(null, isTextPair);
export const textPairs = json<TextPair[]>(
  [],
  (value) => Array.isArray(value) && value.every(isTextPair),
);
export const textTriples = json<[string, string, string][]>(
  [],
  (value) => Array.isArray(value) && value.every(isTexts(3)),
);
