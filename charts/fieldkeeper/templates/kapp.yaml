{{- $name := include "fieldkeeper.fullname" . -}}
# kapp replaces whole objects, and reads these rules to leave in them what the server has written.
# To any other deployer this is a ConfigMap that nothing reads.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-kapp
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "fieldkeeper.labelsWith" (list . (dict "kapp.k14s.io/config" "" "fieldkeeper.io/own" "")) | nindent 4 }}
data:
  config.yml: |
    apiVersion: kapp.k14s.io/v1alpha1
    kind: Config
    rebaseRules:
      - path: [data]
        type: copy
        sources: [existing]
        resourceMatchers:
          - kindNamespaceNameMatcher: {kind: Secret, namespace: {{ .Release.Namespace | quote }}, name: {{ $name }}-ca}
          - kindNamespaceNameMatcher: {kind: Secret, namespace: {{ .Release.Namespace | quote }}, name: {{ $name }}-digests}
          - kindNamespaceNameMatcher: {kind: ConfigMap, namespace: {{ .Release.Namespace | quote }}, name: {{ $name }}-last-good}
      - resourceMatchers:
          - kindNamespaceNameMatcher: {kind: MutatingWebhookConfiguration, name: {{ $name }}}
        ytt:
          overlayContractV1:
            overlay.yml: |
              #@ load("@ytt:data", "data")
              #@ load("@ytt:overlay", "overlay")
              #@ load("@ytt:struct", "struct")

              #@ def rebased(entry, stored):
              #@   conditions = entry.get("matchConditions", [])
              #@   conditions += [c for c in stored.get("matchConditions", []) if c["name"] == "fieldkeeper" or c["name"].startswith("fieldkeeper.io/part-")]
              #@   if conditions:
              #@     entry["matchConditions"] = conditions
              #@   end
              #@   for key in ["rules", "objectSelector"]:
              #@     if key in stored and key not in entry:
              #@       entry[key] = stored[key]
              #@     end
              #@   end
              #@   entry["clientConfig"] = dict(stored.get("clientConfig", {}), **entry["clientConfig"])
              #@   return entry
              #@ end

              #@ values = struct.decode(data.values)
              #@ stored = {entry["name"]: entry for entry in (values.get("existing") or {}).get("webhooks", [])}

              #@overlay/match by=overlay.all
              ---
              #@overlay/replace
              webhooks: #@ [rebased(entry, stored.get(entry["name"], {})) for entry in values["new"]["webhooks"]]
