// Numbers, times and paths, as people read them.

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export function amount(value: number): string {
  return compact.format(value);
}

export function count(value: number, noun: string): string {
  return `${value.toLocaleString("en")} ${noun}${value === 1 ? "" : "s"}`;
}

export function bytes(value: number): string {
  return value < 2 ** 20 ? `${Math.round(value / 2 ** 10)} KiB` : `${(value / 2 ** 20).toFixed(1)} MiB`;
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  if (ms < 3_600_000) return `${Math.floor(ms / 60_000)} min`;
  return ms < 48 * 3_600_000 ? `${Math.floor(ms / 3_600_000)} h` : `${Math.floor(ms / 86_400_000)} days`;
}

export function baseName(path: string): string {
  return path.split("/").findLast(Boolean) ?? path;
}

export function relativeTo(folder: string | undefined, path: string): string {
  return folder && path.startsWith(`${folder}/`) ? path.slice(folder.length + 1) : path;
}

/** Spells out the characters that would hide or reorder others, so that what is approved is what was seen. */
export function unmasked(text: string): string {
  return text.replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, (hidden) => {
    return `‹U+${hidden.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}›`;
  });
}

/** Only an address on the web may become a link. */
export function webAddress(address: string): string | undefined {
  return /^https?:\/\//i.test(address) ? address : undefined;
}
