// The files in a result. Only `meta.files` says where they are, since any data may look like one.

// SVG is absent, because it is a document that can hold scripts.
const RASTER_STARTS = {
  "image/png": /^\x89PNG\r\n/,
  "image/jpeg": /^\xff\xd8\xff/,
  "image/gif": /^GIF8[79]a/,
  "image/webp": /^RIFF.{4}WEBP/s,
  "image/avif": /^.{4}ftyp(.{4})*?avi[fs]/s,
  "image/bmp": /^BM/,
};
const RASTER_LABEL = /^image\/(a?png|jpe?g|gif|webp|avif|(x-(ms-)?)?bmp) ?(;|$)/i;

/** As JSON it is a name, a type and a size. One that was stored so has lost its content. */
export class Attachment {
  #base64;

  constructor({ name, media_type, size, base64 }) {
    this.#base64 = base64;
    if (this.hasContent) size = (base64.length / 4) * 3 - base64.slice(-2).split("=").length + 1;
    Object.assign(this, { name, media_type, size });
  }

  get hasContent() {
    return typeof this.#base64 === "string";
  }

  get claimsToBeImage() {
    return RASTER_LABEL.test(this.media_type);
  }

  /** The type of raster image that its first bytes show it to be, if it also claims to be one. */
  get imageType() {
    if (!this.hasContent || !this.claimsToBeImage) return undefined;
    const start = atob(this.#base64.slice(0, 64));
    return Object.keys(RASTER_STARTS).find((type) => RASTER_STARTS[type].test(start));
  }

  /** It never has the plugin's type, which would decide what a browser makes of it in a tab. */
  blob() {
    return new Blob([bytesOf(this.#base64)], { type: "application/octet-stream" });
  }
}

/** Throws for what is not base64. */
export function bytesOf(base64) {
  if (Uint8Array.fromBase64) return Uint8Array.fromBase64(base64);
  const text = atob(base64);
  return new Uint8Array(text.length).map((zero, at) => text.charCodeAt(at));
}

/** Put an `Attachment` in the place of each of an envelope's files, and return the envelope. */
export function withAttachments(envelope) {
  for (const path of envelope.meta.files ?? []) {
    const steps = ["data", ...path];
    const last = steps.pop();
    const holder = steps.reduce((value, step) => value[step], envelope);
    if (!(holder[last] instanceof Attachment)) holder[last] = new Attachment(holder[last]);
  }
  return envelope;
}
