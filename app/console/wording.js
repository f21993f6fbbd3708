// The service's messages name options and routes. Here they get the names that the page uses.

import { capital } from "./format.js";
import { COLUMN_USES, OPTIONS } from "./forms/options.js";

const NAMES = Object.keys(OPTIONS);
const USES = Object.keys(COLUMN_USES).join("|");
const label = (name) => `“${OPTIONS[name].label}”`;
const use = (name) => `“${COLUMN_USES[name]}”`;
const choice = (name, value) => `“${OPTIONS[name].choices?.find(([each]) => each === value)?.[1] ?? value}”`;

// A word in quotes is a column or a value of the user's, and stays as it is.
const REPLACEMENTS = [
  [/; (to serve it( all the same)?,|send promote=true, or|POST \S+, and then) PUT \S+$/, ""],
  [/; ignore it if/, `; use it as ${use("ignore")} if`],
  [/\bset (separator|format|encoding)\b(?!=)/, (_, name) => `set ${label(name)}`],
  [/send it again to keep it, or use POST \S+, which/, "Retrain"],
  [/POST \S+ with append=true adds/, "Retrain can add rows"],
  [/; dataset=\S+ takes that$/, ""],
  [/ a lone comma clears it$/, " choose “None” to go without it"],
  [/correct it, list it in missing_values .*$/, "correct it, or choose how to use the column"],
  [/name the column in categorical if they really are/, () => `tick ${label("target_is_codes")} if they really are`],
  [new RegExp(`(?:name the column in|name it in|add it to) (${USES})\\b`, "g"), (_, name) => `use the column as ${use(name)}`],
  [new RegExp(`\\b(${USES})(?= may suit| takes the text| says that they)`, "g"), use],
  [new RegExp(`\\(option (${NAMES.join("|")})\\)`, "g"), (_, name) => `(see ${label(name)})`],
  [
    new RegExp(`(?:\\b(pass|send|set|use|upload with) )?(?<![\\w'.])(${NAMES.join("|")})=([\\w.-]*\\w)`, "g"),
    (_, verb, name, value) => (verb ? `set ${label(name)} to ${choice(name, value)}` : `${label(name)} set to ${choice(name, value)}`),
  ],
  [new RegExp(`(?<![\\w'.])(${NAMES.filter((name) => name.includes("_")).join("|")})(?![\\w'])`, "g"), label],
];

/** `subject` is the option that the message is about, if that is known. */
export function reword(message, subject) {
  let text = REPLACEMENTS.reduce((text, [pattern, words]) => text.replace(pattern, words), message);
  const title = Object.hasOwn(OPTIONS, subject) ? label : Object.hasOwn(COLUMN_USES, subject) && use;
  if (title) text = text.replace(new RegExp(`^${subject}(?=[: ])`), title);
  // A message may start with a column's name, whose case matters.
  return /^(the|this|there|no|a|an|its|kept|read|skipped|line|row|version) /.test(text) ? capital(text) : text;
}
