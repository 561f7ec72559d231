# [the schema of spec, kept path, Git's spec, the controller's change, Git's change, the merge that is refused]

escaped:
  - {properties: {a-b: &int {type: integer}, namespace: *int}, x-kubernetes-validations: [{rule: self.a__dash__b <= self.__namespace__}]}
  - spec.a-b
  - {a-b: 1, namespace: 9}
  - {a-b: 8}
  - {namespace: 5}
  - {a-b: 8, namespace: 5}
nested:
  - properties: {in: &pair {type: object, properties: {a: *int, b: *int}}, out: *pair}
    x-kubernetes-validations: [{rule: "self.?__in__.a.orValue(0) <= self.out.b"}]
  - spec.in.a
  - {in: {a: 1}, out: {b: 9}}
  - {in: {a: 8}}
  - {out: {b: 5}}
  - {in: {a: 8}, out: {b: 5}}
sum:
  - properties: {shares: {type: object, maxProperties: 9, additionalProperties: *int}}
    x-kubernetes-validations: [{rule: "self.shares.map(k, self.shares[k]).sum() <= 10"}]
  - spec.shares.*
  - {shares: {a: 1, b: 1}}
  - {shares: {a: 8}}
  - {shares: {b: 5}}
  - {shares: {a: 8, b: 5}}
element:
  - properties:
      pools:
        type: array
        maxItems: 9
        items: {type: object, properties: {name: {type: string}, a: *int, b: *int}, x-kubernetes-validations: [{rule: self.a <= self.b}]}
  - spec.pools[name].a
  - {pools: [{name: p, a: 1, b: 9}]}
  - {pools: [{name: p, a: 8, b: 9}]}
  - {pools: [{name: p, a: 1, b: 5}]}
  - {pools: [{name: p, a: 8, b: 5}]}
one-of:
  - {properties: {a: *int, b: *int}, oneOf: [{required: [a]}, {required: [b]}]}
  - spec.a
  - {a: 1}
  - {a: 8}
  - {a: null, b: 1}
  - {a: 8, b: 1}
any-of:
  - {properties: {a: *int, b: *int}, anyOf: [{properties: {a: {maximum: 5}}}, {properties: {b: {minimum: 6}}}]}
  - spec.a
  - {a: 1, b: 9}
  - {a: 8}
  - {b: 5}
  - {a: 8, b: 5}
not:
  - {properties: {a: *int, b: *int}, allOf: [{not: {required: [a, b]}}]}
  - spec.a
  - {}
  - {a: 8}
  - {b: 5}
  - {a: 8, b: 5}
size:
  - {properties: {tags: {type: object, maxProperties: 2, additionalProperties: *int}}}
  - spec.tags.*
  - {tags: {a: 1}}
  - {tags: {b: 8}}
  - {tags: {c: 5}}
  - {tags: {a: 1, b: 8, c: 5}}
list-keys:
  - properties:
      ports:
        type: array
        x-kubernetes-list-type: map
        x-kubernetes-list-map-keys: [port]
        items: {type: object, required: [port], properties: {name: {type: string}, port: *int}}
  - spec.ports[name].port
  - {ports: [{name: a, port: 1}]}
  - {ports: [{name: a, port: 8}]}
  - {ports: [{name: a, port: 1}, {name: b, port: 8}]}
  - {ports: [{name: a, port: 8}, {name: b, port: 8}]}
no-type:
  - {properties: {in: {x-kubernetes-preserve-unknown-fields: true, properties: {a: *int, b: *int}, not: {required: [a, b]}}}}
  - spec.in.a
  - {in: {a: 1}}
  - {in: {a: 8}}
  - {in: {a: null, b: 5}}
  - {in: {a: 8, b: 5}}
