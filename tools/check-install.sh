#!/usr/bin/env bash
# Installs the last commit outside the checkout in each way that users do, and runs the main job each time.
set -euo pipefail
repository=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH
git clone -q "$repository" source
cp -r source/examples source/recipes .

run_installed() {
  python3 -m venv "$1"
  "$1/bin/pip" install -q "$2"
  "$1/bin/python" examples/demo.py >/dev/null
  "$1/bin/tokenloom" verify demo-output/store
}

echo "== A wheel, built from the sdist"
python3 -m venv builder
builder/bin/pip install -q build
builder/bin/python -m build --outdir dist source >build.log || { cat build.log; exit 1; }
run_installed from-wheel dist/*.whl

echo "== The README's pipelines, from that wheel. Their tokenizers come from the Hub."
for recipe in weighted-groups instruction-windows ul2 ul2-validation chat fim; do
  from-wheel/bin/tokenloom peek "recipes/$recipe.yaml" --rows 1 >"$recipe.txt"
done
sed -E 's|uonlp/CulturaX, config: ([a-z]+), split: train|../examples/sample/\1|' recipes/multilingual.yaml >recipes/local.yaml
from-wheel/bin/tokenloom stats recipes/local.yaml --html report.html
from-wheel/bin/tokenloom preprocess --dataset json --data_files 'examples/sample/en/*.jsonl' \
  --tokenizer openai-community/gpt2 --path data

echo "== pip install git+file://"
run_installed from-git "git+file://$scratch/source"

echo "== The CMake package and the C++ example"
cmake -S source -B engine >/dev/null
cmake --build engine >/dev/null
cmake --install engine --prefix prefix >/dev/null
cmake -S examples/cpp -B example -DCMAKE_PREFIX_PATH="$scratch/prefix" >/dev/null
cmake --build example >/dev/null
example/batches examples/sample/tokenizer/tokenizer.json examples/sample/en/*.jsonl
