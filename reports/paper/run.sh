#!/usr/bin/env bash
# Runs every claim in the paper profile on fresh seeds, or only the parts that are named, into this folder.
# Finished runs come from the cache, so it goes on from where it was stopped.
# MNIST is downloaded, unless MNIST_FOLDER names a folder with its four IDX files.
set -euo pipefail
cd "$(dirname "$0")/../.."

declare -A parts=()
order=()
# A part is a -k expression. Claims that need the same runs share a part, so that a lost cache costs little.
part() {
  parts[$1]=$2
  order+=("$1")
}

ga_sgd="(test_4_ga_sgd or test_5_unseen_data or test_sgd_beats_adam or (test_audit and not (no_crossover or interacts_with_niching)))"
sweeps="(at_any_radius or niche_number or dynamic_does_not_beat or fig_13)"
long_ga="(sharing_beats_plain_ga or many_peaks or on_raw_inputs or per_step or matches_sharing_in_ga or fig_08 or fig_10 or table_1)"
crossover="(test_3_ga or no_crossover or interacts_with_niching or fig_09 or fig_11) and not ($long_ga or test_sgd_beats_adam)"
f1="(F1 and not F13 and not F16)"

part task "test_1_task or fig_01 or fig_02 or fig_03"
part black-box "test_2_black_box or fig_05 or fig_06 or fig_07"
part ga-long "$long_ga"
part ga-crossover-f1 "$crossover and $f1"
part ga-crossover-f3-f7 "$crossover and (F3 or F7)"
part ga-crossover-others "$crossover and not ($f1 or F3 or F7)"
part ga-sgd-f13 "$ga_sgd and F13"
part ga-sgd-f7 "$ga_sgd and F7"
part ga-sgd-f3-pools "$ga_sgd and F3 and (method1 or method_1)"
part ga-sgd-f3 "($ga_sgd and F3 and not (method1 or method_1)) or converges_sooner or fig_15 or tables_3_to_5"
part ga-sgd-sweeps "$sweeps"
part ga-sgd-f1 "$ga_sgd and $f1"
part ga-sgd-f22 "$ga_sgd and F22"
part ga-sgd-f16 "($ga_sgd and F16) or fig_12 or fig_14"
part mnist-start "test_mnist and starts_faster"
part mnist-budget-50 "test_mnist and (in_the_end or stagnates) and -50"
part mnist-budget-400 "test_mnist and (((in_the_end or stagnates) and -400) or overfits_the_batch)"
part mnist-batch-512 "test_mnist and large_batch_helps"
part mnist-figure "test_mnist and test_fig_1"
part mnist-audit "test_mnist_gap.py"
part beyond "test_beyond.py or test_tuned.py"
part schedules "test_scheduled.py"
part hybrids "test_hybrids.py"
part cec2013-ranking "test_ranking.py"
part cec2013-crowding-de "test_published.py and test_crowding_de"
part cec2013-nea2 "test_published.py and test_nea2"

(($#)) || set -- "${order[@]}"
for name; do
  [[ -v parts[$name] ]] || { echo "There is no part '$name'. The parts are: ${order[*]}" >&2 && exit 2; }
done

failed=0
for name; do
  status=0 digits=() seed=1001
  [[ $name != mnist-audit ]] || seed=2001 # the runs from 1,001 prompted its claim
  [[ $name != mnist-* ]] || digits=(--nichebench-full-mnist ${MNIST_FOLDER:+"--nichebench-mnist-folder=$MNIST_FOLDER"})
  pytest claims -n auto -k "${parts[$name]}" "${digits[@]}" \
    --nichebench-budget=paper --nichebench-seed=$seed --nichebench-report="reports/latest/$name" || status=$?
  # 1 is an unexpected verdict, which is a result too. Anything higher leaves the stored files as they were.
  ((status <= 1)) || exit $status
  ((status == 0)) || failed=1
  cp "reports/latest/$name/results.json" "reports/paper/$name.json"
done

nichebench report reports/paper/*.json -o reports/paper/README.md
nichebench report reports/paper/*.json -o reports/latest/paper.html
exit $failed
