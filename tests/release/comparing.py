"""What would break a program that was written against the release. Additions break nothing."""

import math

LOWER = ("minimum", "exclusiveMinimum", "minItems", "minLength", "minProperties")
UPPER = ("maximum", "exclusiveMaximum", "maxItems", "maxLength", "maxProperties")
EVERY_TYPE = ("null", "boolean", "number", "string", "array", "object")


def reply_breaks(old, new, where=""):
    """Between two results of `outline`."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old:
            if key in new:
                yield from reply_breaks(old[key], new[key], f"{where}.{key}")
            else:
                yield f"{where}.{key} is gone"
    elif isinstance(old, list) and isinstance(new, list):
        for item in old:
            tries = [list(reply_breaks(item, other, f"{where}[]")) for other in new]
            yield from min(tries, key=len, default=[f"{where} is empty"])
    elif old != new and (old, new) != ("float", "int"):
        yield f"{where} was {old} and is {new}"


class Documents:
    """The released OpenAPI document beside a later one."""

    def __init__(self, old, new):
        self.old, self.new = old, new

    def breaks(self):
        for path, methods in self.old["paths"].items():
            for method, old in methods.items():
                if new := self.new["paths"].get(path, {}).get(method):
                    yield from self._operation(old, new, f"{method} {path}")
                else:
                    yield f"{method} {path} is gone"
        # `params` is an open object in /train, so no path leads to these two.
        for name in ("SoftmaxParams", "SVMParams"):
            reference = {"$ref": f"#/components/schemas/{name}"}
            yield from self._request(reference, reference, name)

    def _operation(self, old, new, where):
        yield from self._request(_parameters(old), _parameters(new), where)
        before, now = old.get("requestBody", {}), new.get("requestBody", {})
        if now.get("required") and not before.get("required"):
            yield f"{where} now requires a body"
        yield from self._content(before, now, self._request, where)
        for status, reply in old["responses"].items():
            if status in new["responses"]:
                now = new["responses"][status]
                yield from self._content(reply, now, self._reply, f"{where} {status}")
            else:
                yield f"{where} {status} is gone"

    def _content(self, old, new, compare, where):
        for media_type, before in old.get("content", {}).items():
            now = new.get("content", {}).get(media_type)
            if now is None:
                yield f"{where} {media_type} is gone"
            elif media_type == "multipart/form-data":  # Whatever its type, a field is sent as text.
                yield from _members(before["schema"], now["schema"], lambda *_: (), where)
            else:
                yield from compare(before.get("schema", {}), now.get("schema", {}), where)

    def _request(self, old, new, where):
        """Whatever `old` accepts, `new` must."""
        if old.get("default") not in (None, new.get("default")):
            yield f"{where} has another default"
        if not new:
            return
        later = _branches(new, self.new)
        for before in _branches(old, self.old):
            tries = [list(self._accepts(before, now, where)) for now in later if _fits(before, now)]
            yield from min(tries, key=len, default=[f"{where} no longer takes {before['type']}"])

    def _accepts(self, old, new, where):
        for keys, sign in ((LOWER, 1), (UPPER, -1)):
            for key in keys:
                if key in new and sign * new[key] > sign * old.get(key, -sign * math.inf):
                    yield f"{where} has a tighter {key}"
        if new.get("pattern") not in (None, old.get("pattern")):
            yield f"{where} has another pattern"
        if "enum" in new and not ("enum" in old and set(old["enum"]) <= set(new["enum"])):
            yield f"{where} takes only {new['enum']}"
        for name in set(new.get("required", ())) - set(old.get("required", ())):
            yield f"{where}.{name} is now required"
        if new.get("additionalProperties") is False is not old.get("additionalProperties"):
            yield f"{where} now refuses unknown fields"
        yield from _members(old, new, self._request, where)

    def _reply(self, old, new, where):
        """Whatever `new` gives, a reader of `old` must understand."""
        if not old:
            return
        earlier, later = _branches(old, self.old), _branches(new, self.new)
        for now in later:
            tries = [list(self._keeps(b, now, where)) for b in earlier if _fits(now, b)]
            yield from min(tries, key=len, default=[f"{where} can now be {now['type']}"])

    def _keeps(self, old, new, where):
        if "enum" in new and (lost := set(old.get("enum", ())) - set(new["enum"])):
            yield f"{where} has lost {sorted(lost)}"
        for name in set(old.get("required", ())) - set(new.get("required", ())):
            yield f"{where}.{name} can now be absent"
        yield from _members(old, new, self._reply, where)


def _parameters(operation):
    """An operation's parameters as the schema of one object."""
    named = {f"{p['in']}:{p['name']}": p for p in operation.get("parameters", ())}
    return {
        "type": "object",
        "properties": {name: p["schema"] for name, p in named.items()},
        "required": [name for name, p in named.items() if p.get("required")],
    }


def _branches(schema, document):
    """The alternatives of a schema, each of one type."""
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return _branches(document["components"]["schemas"][name], document)
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return [branch for option in options for branch in _branches(option, document)]
    if "const" in schema:
        schema = schema | {"enum": [schema["const"]]}
    types = schema.get("type", EVERY_TYPE)
    return [schema | {"type": name} for name in ([types] if isinstance(types, str) else types)]


def _fits(narrow, wide):
    return narrow["type"] == wide["type"] or (narrow["type"], wide["type"]) == ("integer", "number")


def _members(old, new, compare, where):
    for name, before in old.get("properties", {}).items():
        if name in new.get("properties", {}):
            yield from compare(before, new["properties"][name], f"{where}.{name}")
        else:
            yield f"{where}.{name} is gone"
    for key in ("items", "additionalProperties"):
        before, now = old.get(key, True), new.get(key, True)
        if before is not False and now is not False:
            schemas = ({} if schema is True else schema for schema in (before, now))
            yield from compare(*schemas, f"{where}[]")
