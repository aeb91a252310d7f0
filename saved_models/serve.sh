#!/bin/sh
# Runs TF Serving on those blocks of models.config whose model has a version. Given one that has
# none, the server would wait for ever and serve nothing.
set -eu
source="$(dirname "$0")/models.config"
served="$(mktemp -d)/models.config"

refresh() {
  awk -v quotes="\"[^\"]*\"|'[^']*'" '
    { sub(/#.*/, ""); block = block $0 "\n"; depth += gsub(/[{]/, "") - gsub(/[}]/, "") }
    depth < 2 {
      skip = 0
      if (match(block, "base_path[ \t\r\n]*:[ \t\r\n]*(" quotes ")")) {
        path = substr(block, RSTART, RLENGTH - 1); sub(/^[^:]*:[ \t\r\n]*./, "", path)
        word = path; gsub(/["$`\\]/, "\\\\&", word)  # Escaped for the shell.
        skip = path ~ /^\// && system("ls \"" word "\"/[0-9]*/saved_model.pb >/dev/null 2>&1")
      }
      printf "%s", skip ? "# " path " is not trained yet.\n" : block; block = ""
    }
  ' "$source" > "$served.new"
  cmp -s "$served.new" "$served" || grep '^# ' "$served.new" || true
  mv "$served.new" "$served"
}

refresh
while sleep 5 && kill -0 $$ 2>/dev/null; do refresh; done &
exec tensorflow_model_server --model_config_file="$served" "$@"
