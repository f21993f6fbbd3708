// The API is wherever this page is, so a proxy's path prefix needs no setting.
const base = new URL(".", location.href).href.replace(/\/$/, "");
const model = new URLSearchParams(location.search).get("model");
const notice = document.getElementById("notice");

// One model's document may need the admin key. Until that is given, the general one is shown.
async function fetchModelSpec(key) {
  const headers = key ? { "X-API-Key": key } : {};
  const reply = await fetch(`${base}/openapi.json?${new URLSearchParams({ model })}`, { headers });
  const body = await reply.json();
  notice.hidden = reply.ok;
  if (reply.ok) return body;
  const cause = reply.status === 401 ? `${body.details[0].message}. Press Authorize to give it` : body.error;
  notice.textContent = `The features of ${model} are not shown: ${cause}.`;
  return null;
}

// A new Swagger each time, since one that is given another document keeps the old examples.
function show(spec) {
  Object.values(spec.paths).flatMap(Object.values).forEach(adapt);
  const domNode = document.createElement("div");
  document.getElementById("swagger").replaceChildren(domNode);
  return SwaggerUIBundle({
    spec: { ...spec, servers: [{ url: base }] },
    domNode,
    deepLinking: true,
    defaultModelsExpandDepth: 0, // Open, the list of schemas slows every click.
    validatorUrl: null,
    plugins: [reloadOnAuthorize, freshBodyForEachType, omitEmptyFields],
  });
}

// These changes suit the page, but would cost a generated client something.
function adapt(operation) {
  // Swagger matches no status to 4XX, and would call every refusal "Undocumented".
  operation.responses.default = operation.responses["4XX"];
  delete operation.responses["4XX"];
  // An option that may be in the query or in the form needs only one box.
  const fields = operation.requestBody?.content["multipart/form-data"]?.schema.properties ?? {};
  for (const parameter of operation.parameters ?? []) {
    if (parameter.in === "query") delete fields[parameter.name];
  }
}

const reloadOnAuthorize = {
  statePlugins: {
    auth: {
      wrapActions: {
        authorize: (original) => (schemes) => {
          if (!notice.hidden) {
            fetchModelSpec(Object.values(schemes)[0].value).then(
              (spec) => spec && show(spec).authActions.authorize(schemes),
            );
          }
          return original(schemes);
        },
      },
    },
  },
};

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

// Reset forgets the file, but would leave its name in the box. The click is captured on its way
// down, since Swagger's own handler may remove the button.
function clearFileOnReset({ target }) {
  const box = target.closest(".reset")?.closest(".opblock").querySelector("input[type=file]");
  if (box) box.value = "";
}
document.addEventListener("click", clearFileOnReset, { capture: true });

const dark = matchMedia("(prefers-color-scheme: dark)");
dark.onchange = () => document.documentElement.classList.toggle("dark-mode", dark.matches);
dark.onchange();
document.querySelector("nav input").value = model ?? "";

show((model && (await fetchModelSpec())) || (await (await fetch(`${base}/openapi.json`)).json()));
