// Files on their way to being trained on.

import { formOf, post } from "../api.js";
import { go, link } from "../route.js";

/** Reading a file another way means sending it again, so each is kept, by its SHA-256. */
export const uploadedFiles = new Map();
let handed = null;

/** Stores a table, and opens the form that trains on it. */
export async function upload(fields, signal) {
  const { name, revision, sha256 } = await post("datasets", formOf(fields), { signal });
  uploadedFiles.set(sha256, fields.file);
  go(link("train", { dataset: name, revision }));
}

/** Hands a file that was dropped on another page to the Train page. */
export function trainOn(file) {
  handed = file;
  go(link("train"));
}

export function takeHandedFile() {
  const file = handed;
  handed = null;
  return file;
}
