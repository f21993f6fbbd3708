// The API is wherever this page is, so a proxy's path prefix needs no setting.
const base = new URL(".", location.href).href.replace(/\/$/, "");

fetch(`${base}/openapi.json`)
  .then((reply) => reply.json())
  .then((spec) => {
    SwaggerUIBundle({
      spec: { ...spec, servers: [{ url: base }] },
      dom_id: "#swagger",
      deepLinking: true,
      validatorUrl: null,
    });
  });
