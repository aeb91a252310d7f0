#!/bin/sh
# Runs TF Serving on those blocks of models.config whose model has a version. Given one that has
# none, the server would wait for ever and serve nothing.
set -eu
source="$(dirname "$0")/models.config"
served="$(mktemp -d)/models.config"

refresh() {
  awk '
    { sub(/#.*/, ""); block = block $0 "\n"; depth += gsub(/[{]/, "") - gsub(/[}]/, "") }
    match($0, /base_path *: *"[^"]*"/) {
      split(substr($0, RSTART), parts, "\""); path = parts[2]
      skip = path ~ /^\// && system("ls \"" path "\"/[0-9]*/saved_model.pb >/dev/null 2>&1")
    }
    depth < 2 { printf "%s", skip ? "# " path " is not trained yet.\n" : block; block = skip = "" }
  ' "$source" > "$served.new"
  cmp -s "$served.new" "$served" || grep '^# ' "$served.new" || true
  mv "$served.new" "$served"
}

refresh
while sleep 5 && kill -0 $$ 2>/dev/null; do refresh; done &
exec tensorflow_model_server --model_config_file="$served" "$@"
