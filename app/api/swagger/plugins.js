// What Swagger UI needs to be quick, short and right on this API.
const FORM = "multipart/form-data";
const FIELDS = ["requestBody", "content", FORM, "schema", "properties"];
const OPEN_TAGS = ["Predict", "Train"];

// These changes suit the page, but would cost a generated client something.
export function adapt(operation) {
  const { responses, requestBody, parameters = [] } = operation;
  // Swagger matches no status to 4XX, and would call every refusal "Undocumented".
  responses.default = responses["4XX"];
  delete responses["4XX"];
  // Each sample of a reply is slow to draw, and these would repeat another.
  for (const status of [202, 503, 507]) delete responses[status]?.content;
  if (!requestBody) return;
  // An option that may be in the query or in the form needs only one box.
  const { content } = requestBody;
  for (const parameter of parameters) {
    if (parameter.in === "query") delete content[FORM]?.schema.properties[parameter.name];
  }
  // Where a body has no example, Swagger would make up one that means nothing.
  for (const type of ["text/csv", "application/json"]) {
    if (!content[type]?.examples && Object.keys(content).length > 1) delete content[type];
  }
}

// Swagger's resolver for OpenAPI 3.1 parses the whole document again for each route that is opened,
// which takes seconds. All the references here are to this document, so a look-up is enough.
const lookUpReferences = {
  fn: {
    async resolveSubtree(spec, path) {
      const at = (keys) => keys.reduce((node, key) => node?.[key], spec);
      const resolved = (node, within) => {
        if (Array.isArray(node)) return node.map((each) => resolved(each, within));
        if (!node || typeof node !== "object") return node;
        const { $ref, ...others } = node;
        if (typeof $ref === "string" && $ref.startsWith("#/components/") && !within.includes($ref)) {
          return resolved({ ...at($ref.split("/").slice(1)), ...others, $$ref: $ref }, [...within, $ref]);
        }
        return Object.fromEntries(Object.entries(node).map(([key, each]) => [key, resolved(each, within)]));
      };
      return { spec: resolved(at(path), []), errors: [] };
    },
  },
};

// The other groups of routes start folded, which also spares drawing them at each click.
const openFirstTags = {
  wrapComponents: {
    OperationTag: (Original, { React }) => (props) => {
      const docExpansion = OPEN_TAGS.includes(props.tag) ? "list" : "none";
      return React.createElement(Original, { ...props, getConfigs: () => ({ ...props.getConfigs(), docExpansion }) });
    },
  },
};

// A route with `x-shown` has those options in view, and any that has an example. The others are
// drawn only once they are asked for, by a second copy of Swagger's own section.
const foldOptions = {
  wrapComponents: {
    parameters: (Original, { React }) => function Folded(props) {
      const h = React.createElement;
      const [open, setOpen] = React.useState(false);
      const { operation, parameters, pathMethod, oas3Selectors, specSelectors, getComponent } = props;
      const shown = operation.get("x-shown");
      if (!shown) return h(Original, props);

      const inView = (box) => box.get("in") === "path" || box.has("example") || shown.includes(box.get("name"));
      const isShown = (_, name) => shown.includes(name);
      const boxes = parameters.filterNot(inView);
      const isForm = oas3Selectors.requestContentType(...pathMethod) === FORM;
      const fields = operation.getIn(FIELDS).filter((...field) => isForm && !isShown(...field));
      const main = h(Original, {
        ...props,
        parameters: parameters.filter(inView),
        operation: operation.updateIn(FIELDS, (all) => all.filter(isShown)),
      });
      const more = open && h(Original, {
        ...props,
        parameters: boxes,
        operation: fields.size ? operation.setIn(FIELDS, fields) : operation.delete("requestBody"),
        // A second choice of the request's type would reset the first.
        getComponent: (name, ...rest) => (name === "contentType" ? Nothing : getComponent(name, ...rest)),
      });

      // What is folded away is still sent, so the heading names it.
      const body = oas3Selectors.requestBodyValue(...pathMethod);
      const valueOf = (box) => specSelectors.parameterWithMetaByIdentity(pathMethod, box).get("value");
      const given = [
        ...boxes.filter((box) => isGiven(valueOf(box))).map((box) => box.get("name")),
        ...fields.keySeq().filter((name) => isGiven(body?.getIn?.([name, "value"]))),
      ];
      const heading = h("summary", null, given.length ? `More options (set: ${given.join(", ")})` : "More options");
      const onToggle = ({ target }) => setOpen(target.open);
      const hidden = !(boxes.size + fields.size);
      return h(React.Fragment, null, main, h("details", { className: "more-options", hidden, onToggle }, heading, more));
    },
  },
};
const Nothing = () => null;
const isGiven = (value) => (value?.size ?? value?.length ?? 0) > 0;

// Swagger would carry the body, and the name of the chosen example, over to another request type.
const freshBodyForEachType = {
  statePlugins: {
    oas3: {
      wrapActions: {
        setRequestContentType: (original, system) => ({ value, pathMethod }) => {
          const before = system.oas3Selectors.requestContentType(...pathMethod);
          const result = original({ value, pathMethod });
          if (before && before !== value) {
            const path = ["paths", ...pathMethod, "requestBody", "content", value, "examples"];
            const name = system.specSelectors.specJson().getIn(path)?.keySeq().first();
            const context = { contextType: "requestBody", contextName: "requestBody" };
            system.oas3Actions.setActiveExamplesMember({ name, pathMethod, ...context });
            system.oas3Actions.setRequestBodyValue({ value: undefined, pathMethod });
          }
          return result;
        },
      },
    },
  },
  wrapComponents: {
    RequestBody: (Original, { React }) => (props) =>
      React.createElement(Original, { ...props, key: props.contentType }),
  },
};

// The empty file is still sent, so that /train refuses it and does not fall back on Iris.
const omitEmptyFields = {
  wrapComponents: {
    ParameterIncludeEmpty: (Original, { React }) => (props) =>
      props.isIncludedOptions?.key === "file" ? React.createElement(Original, props) : null,
  },
};

const mindTheFile = ({ fn: { execute }, Im }) => ({
  statePlugins: {
    oas3: {
      wrapActions: {
        // A box that is emptied gives `undefined`, on which Swagger fails and goes on spinning.
        setRequestBodyValue: (original) => ({ value, pathMethod }) =>
          original({ value: Im.Map.isMap(value) ? value.map((field) => field ?? "") : value, pathMethod }),
      },
    },
  },
  fn: {
    // A browser will not read a file that has changed since it was chosen, and Swagger blames CORS.
    execute: (request) =>
      execute(request).catch(async (error) => {
        const file = request.requestBody?.file ?? request.requestBody;
        if (error.response || !(file instanceof File) || (await isReadable(file))) throw error;
        // To choose the file that a box already has would not count as a change.
        for (const box of document.querySelectorAll("input[type=file]")) {
          if (box.files[0] === file) box.value = "";
        }
        throw new Error("the file has changed on disk since it was chosen. Choose it again.");
      }),
  },
});
const isReadable = (file) => file.stream().getReader().read().then(() => true, () => false);

// Reset forgets the file, but would leave its name in the box. The click is captured on its way
// down, since Swagger's own handler may remove the button.
function clearFileOnReset({ target }) {
  const box = target.closest(".reset")?.closest(".opblock").querySelector("input[type=file]");
  if (box) box.value = "";
}
document.addEventListener("click", clearFileOnReset, { capture: true });

export const plugins = [lookUpReferences, openFirstTags, foldOptions, freshBodyForEachType, omitEmptyFields, mindTheFile];
