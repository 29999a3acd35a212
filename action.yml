name: microbench
description: Run a microbench suite on QEMU, gate it against an accepted result, and report.

inputs:
  suite:
    description: The suite file.
    required: true
  accepted:
    description: >-
      The result to gate against. Without one, or until you have committed it, only the runs' own
      status is judged.
    default: ""
  fail-above:
    description: The most that a metric may worsen, in percent, as in 1 or time=1,ram=0.
    default: "1"
  allow-model-change:
    description: Whether a retrained model is judged by its figures.
    default: "false"
  output:
    description: Where to save the new result.
    default: microbench.json
  extras:
    description: The extras to install with microbench, as in iree or iree,tf-micro.
    default: ""
  prebuilt:
    description: A maker whose ready-built tf-micro is downloaded and registered, nxp or openmv.
    default: ""
  before:
    description: A script to run once microbench is installed, such as `microbench runtime add`.
    default: ""
  comment:
    description: Whether to keep a comment on the pull request. It needs pull-requests write access.
    default: "true"
  token:
    description: The token for that comment.
    default: ${{ github.token }}

outputs:
  result:
    description: The new result's file.
    value: ${{ inputs.output }}
  artifact:
    description: The name of the artifact that holds the new result.
    value: ${{ steps.gate.outputs.artifact }}
  passed:
    description: Whether the gate passed.
    value: ${{ steps.gate.outputs.passed }}

# Inputs reach the scripts through the environment, so that none is ever read as code.
runs:
  using: composite
  steps:
    - name: Install
      shell: bash
      env:
        EXTRAS: ${{ inputs.extras }}
      run: |
        "$GITHUB_ACTION_PATH/dev" tools
        python3 -m venv "$RUNNER_TEMP/microbench"
        "$RUNNER_TEMP/microbench/bin/pip" install --quiet "$GITHUB_ACTION_PATH${EXTRAS:+[$EXTRAS]}"
        # Only the command goes on PATH, so that later steps keep their own Python.
        mkdir -p "$RUNNER_TEMP/microbench-bin"
        ln -sf "$RUNNER_TEMP/microbench/bin/microbench" "$RUNNER_TEMP/microbench-bin/"
        echo "$RUNNER_TEMP/microbench-bin" >>"$GITHUB_PATH"

    - name: Download tf-micro
      if: inputs.prebuilt != ''
      shell: bash
      env:
        PREBUILT: ${{ inputs.prebuilt }}
      run: microbench runtime add tf-micro --prebuilt="$PREBUILT"

    - name: Register runtimes
      if: inputs.before != ''
      shell: bash
      env:
        BEFORE: ${{ inputs.before }}
      run: bash -eo pipefail -c "$BEFORE"

    - name: Measure and gate
      id: gate
      shell: bash
      env:
        SUITE: ${{ inputs.suite }}
        ACCEPTED: ${{ inputs.accepted }}
        FAIL_ABOVE: ${{ inputs.fail-above }}
        ALLOW_MODEL_CHANGE: ${{ inputs.allow-model-change }}
        OUTPUT: ${{ inputs.output }}
      run: |
        # The log holds names from models and runtimes, which the runner must not obey.
        token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
        echo "::stop-commands::$token"
        trap 'echo "::$token::"' EXIT

        folder=$(mktemp -d "$RUNNER_TEMP/microbench.XXXXXX")
        old="$folder/old.json" new="$folder/new/$(basename -- "${ACCEPTED:-$OUTPUT}")"
        artifact="microbench-${folder##*.}"
        report="$RUNNER_TEMP/microbench.md"
        : >"$report"
        [ ! -e "$ACCEPTED" ] || cp -- "$ACCEPTED" "$old" # the output may be the same file

        # An earlier file must not pass for the result of a command that ended without writing one.
        state() { stat --dereference --format '%i %z' -- "$OUTPUT" 2>/dev/null || true; }
        before=$(state) status=0
        microbench run --output="$OUTPUT" -- "$SUITE" || status=$?
        [ "$status" -le 1 ] && [ "$(state)" != "$before" ] || exit "$((status > 1 ? status : 2))"
        install -D -m 644 -- "$OUTPUT" "$new"
        printf 'artifact=%s\nfolder=%s\n' "$artifact" "$folder/new" >>"$GITHUB_OUTPUT"

        take="download the artifact $artifact from this job's run, and commit its file as"
        if [ -e "$old" ]; then
          options=(--fail-above="$FAIL_ABOVE" --format markdown --output "$report")
          [ "$ALLOW_MODEL_CHANGE" != true ] || options+=(--allow-model-change)
          status=0
          microbench diff "${options[@]}" -- "$old" "$new" || status=$?
          [ "$status" -le 1 ] && [ -s "$report" ] || exit "$((status > 1 ? status : 2))"
          [ "$status" = 0 ] || printf '\nTo accept this change, %s `%s`.\n' "$take" "$ACCEPTED" >>"$report"
          echo >>"$report"
        elif [ -n "$ACCEPTED" ]; then
          printf '### Not gated yet\n\nThere is no accepted result. To start, %s `%s`.\n\n' \
            "$take" "$ACCEPTED" >"$report"
          echo "ungated=true" >>"$GITHUB_OUTPUT"
        fi
        microbench report --format markdown -- "$new" >>"$report"
        # A summary may have 1 MiB. Both reports begin with their answer.
        head -c 1000000 "$report" >>"$GITHUB_STEP_SUMMARY"
        echo "passed=$([ "$status" = 0 ] && echo true || echo false)" >>"$GITHUB_OUTPUT"

    - name: Upload the result
      if: always() && steps.gate.outputs.artifact != ''
      uses: actions/upload-artifact@v7
      with:
        name: ${{ steps.gate.outputs.artifact }}
        path: ${{ steps.gate.outputs.folder }}
        include-hidden-files: true

    - name: Say that nothing was gated
      if: steps.gate.outputs.ungated == 'true'
      shell: bash
      run: echo "::warning::microbench has no accepted result yet; the job summary says what to commit."

    - name: Comment
      if: inputs.comment == 'true' && github.event.pull_request.number != ''
      shell: bash
      env:
        GH_TOKEN: ${{ inputs.token }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
        SUITE: ${{ inputs.suite }}
      run: |
        mark="<!-- microbench $(printf %s "$SUITE" | cksum | cut -d ' ' -f 1) -->"
        body="$RUNNER_TEMP/microbench-comment.md"
        # A comment may have 65,536 characters, and is cut at the end of a line.
        { echo "$mark"; awk '(size += length($0) + 1) < 60000' "$RUNNER_TEMP/microbench.md"; } >"$body"
        issues="repos/$GITHUB_REPOSITORY/issues"
        comment() {
          local me found
          # Unlike /user, this also answers a workflow's or an app's token.
          me=$(gh api graphql --raw-field 'query={viewer{login}}' --jq .data.viewer.login) || return
          found=$(ME=${me%\[bot\]} MARK=$mark gh api --paginate "$issues/$PULL_REQUEST/comments" --jq '
            .[] | select((.user.login | rtrimstr("[bot]")) == env.ME and (.body | startswith(env.MARK)))
            | .id') || return
          if [ -n "$found" ]; then
            gh api --silent --method PATCH "$issues/comments/${found%%$'\n'*}" --field "body=@$body"
          else
            gh api --silent --method POST "$issues/$PULL_REQUEST/comments" --field "body=@$body"
          fi
        }
        # A pull request from a fork has a token that cannot write, which is no fault of the change.
        comment || echo "::warning::microbench could not comment; the job summary has the report."

    - name: Verdict
      if: steps.gate.outputs.passed != 'true'
      shell: bash
      run: |
        echo "::error::microbench's gate failed; the job summary says why."
        exit 1
