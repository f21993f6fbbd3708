// The API is wherever this page is, so a proxy's path prefix needs no setting.
const base = new URL(".", location.href).href.replace(/\/$/, "");
const model = new URLSearchParams(location.search).get("model");
const notice = document.getElementById("notice");

// One model's document may need the admin key. Until that is given, the general one is shown.
async function fetchSpec(key) {
  let reply;
  if (model) {
    const headers = key ? { "X-API-Key": key } : {};
    reply = await fetch(`${base}/openapi.json?${new URLSearchParams({ model })}`, { headers });
    notice.hidden = reply.ok;
    if (!reply.ok) {
      const next = reply.status === 401 ? " Press Authorize to give it." : "";
      notice.textContent = `The features of ${model} are not shown: ${(await reply.json()).error}.${next}`;
    }
  }
  if (!reply?.ok) reply = await fetch(`${base}/openapi.json`);
  return { ...(await reply.json()), servers: [{ url: base }] };
}

const reloadOnAuthorize = {
  statePlugins: {
    auth: {
      wrapActions: {
        authorize: (original, system) => (schemes) => {
          if (!notice.hidden) {
            fetchSpec(Object.values(schemes)[0].value).then(system.specActions.updateJsonSpec);
          }
          return original(schemes);
        },
      },
    },
  },
};

fetchSpec().then((spec) => {
  SwaggerUIBundle({
    spec,
    dom_id: "#swagger",
    deepLinking: true,
    validatorUrl: null,
    plugins: [reloadOnAuthorize],
  });
});
