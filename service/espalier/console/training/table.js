// The dropped file, kept for another try. It stays in this tab, and is never stored on the server.

import { forget, keep, recalled } from "../kit/memory.js";

// A tab's storage holds about five million characters, and other pages need some of them.
const [MOST_TRIED, MOST_PACKED] = [30e6, 2.4e6]; // Bytes.
export const CHOICES = "training/choices";
const TABLE = "training/table";

let held = null;

const through = (blob, stream) => new Response(blob.stream().pipeThrough(stream));

/** The name of the file that was last dropped, which may be all that is left of it. */
export const keptName = () => recalled(TABLE)?.name;
export const outlastsReload = () => Boolean(recalled(TABLE)?.packed);

/** A file of the same name, such as a mended one, takes over the choices. */
export async function keepTable(file) {
  if (keptName() !== file.name) forget(CHOICES);
  held = file;
  keep(TABLE, { name: file.name });
  // A file that cannot be read is complained of when it is sent.
  const packed = file.size <= MOST_TRIED && (await pack(file).catch(() => null));
  if (packed && held === file && !keep(TABLE, { name: file.name, packed })) {
    keep(TABLE, { name: file.name });
  }
}

async function pack(file) {
  const bytes = new Uint8Array(await through(file, new CompressionStream("gzip")).arrayBuffer());
  if (bytes.length > MOST_PACKED) return null;
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}

export async function keptTable() {
  const { name, packed } = recalled(TABLE) ?? {};
  if (held || !packed) return held;
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  const content = await through(new Blob([bytes]), new DecompressionStream("gzip")).arrayBuffer();
  return new File([content], name);
}

export function forgetTable() {
  held = null;
  forget(TABLE);
  forget(CHOICES);
}
