# Writes two made-up outputs: named.sh RESULTS
array() {
  printf '\223NUMPY\1\0\166\0%-117s\n'"$1" "{'descr': '|i1', 'fortran_order': False, 'shape': (3,), }"
}
mkdir -p "$1/outputs/layer"
array '\1\2\3' >"$1/outputs/sums.npy"
array '\4\5\6' >"$1/outputs/layer/softmax [n=3].npy"
echo '{"type": "net", "metric": "latency", "unit": "ms", "value": 10}'
