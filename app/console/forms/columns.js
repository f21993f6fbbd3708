// The table in which each column is given its use.

import { h } from "../dom.js";
import { capital, count } from "../format.js";
import { badge, card, table } from "../widgets.js";
import { select } from "./controls.js";
import { COLUMN_USES } from "./options.js";

// A wider table's other columns are left to the service's judgement.
export const MOST_COLUMNS = 500;
const LISTS = Object.keys(COLUMN_USES);

/**
 * `columns` are a data set's summaries, or only `{name}`. `version` is one that is being repeated.
 * `lists(target)` gives the options that name columns, such as `{ignore: ["notes"]}`.
 */
export function columnsCard(columns, version) {
  const given = version?.origin ?? {};
  const rows = columns.slice(0, MOST_COLUMNS).map((column) => columnRow(column, version));
  const lead = version
    ? `This is how version ${version.version} uses each. A column that is new in the table is judged by the service.`
    : "This is how each was read. Correct any that is wrong.";
  const rest = columns.length > MOST_COLUMNS ? ` These are the first ${MOST_COLUMNS} of ${count(columns.length)}.` : "";

  function lists(target) {
    const edited = rows.filter(({ name, use, inherited }) => name !== target && use.value !== inherited);
    const isDropped = (name, list) => edited.some((row) => row.name === name) || (name === target && list !== "categorical");
    return Object.fromEntries(LISTS.map((list) => [list, [
      ...(given[list] ?? []).filter((name) => !isDropped(name, list)),
      ...edited.filter(({ use }) => use.value === list).map(({ name }) => name),
    ]]));
  }

  function markTarget(target) {
    for (const { name, use, mark } of rows) [use.hidden, mark.hidden] = [name === target, name !== target];
  }

  const grid = table("Columns", ["Column", "Use as", "#Gaps", "#Values", "Examples"], rows.map((row) => row.cells));
  return { element: card("Columns", lead + rest, h("div.uses", grid)), lists, markTarget };
}

/** What becomes of a column that no option names, as far as the service has said. */
function automaticUse({ name, type, role, left_out, may_be }, version) {
  const feature = version?.features.find((each) => each.name === name);
  if (feature) return feature.kind;
  if (version?.ignored.some((each) => each.name === name)) return "left out";
  if (left_out && may_be === "text") return "text if it helps";
  if (left_out) return "left out";
  return ["text", "date", "number"].includes(role) ? role : type;
}

function columnRow(column, version) {
  const { name, left_out, problem, role } = column;
  const inherited = LISTS.find((list) => version?.origin[list].includes(name)) ?? "";
  const automatic = automaticUse(column, inherited ? null : version);
  const choices = [["", automatic ? `Automatic: ${automatic}` : "Automatic"], ...Object.entries(COLUMN_USES).reverse()];
  // Training refuses numbers among which there are a few words, unless it is told what those are.
  const use = select(choices, inherited || (problem && !version ? "numeric" : ""), { name: `column:${name}`, "aria-label": `Use ${name} as` });
  const mark = badge("Target", "accent");
  const isObvious = ["number", "category"].includes(role) && !column.mixed;
  const note = problem
    ? h("small.caution", `${capital(problem)}. As “${COLUMN_USES.numeric}”, the column keeps its numbers.`)
    : !isObvious && column.reason && h("small.muted", capital(left_out ?? column.reason));
  const cells = [
    [name, note],
    [use, mark],
    column.missing ? count(column.missing) : h("span.muted", count(column.missing)),
    count(column.distinct),
    h("span.examples.muted", column.examples?.join(", ")),
  ];
  return { name, use, inherited, mark, cells };
}
