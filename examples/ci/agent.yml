# A GitHub Actions workflow that gives an agent one task, and keeps its changes as a patch.
# Save it in .github/workflows/. The variable BOX_IMAGE names an image from Box's Containerfile.
name: Agent
on:
  workflow_dispatch:
    inputs:
      task:
        description: What the agent is to do
        required: true
permissions:
  contents: read
jobs:
  agent:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    container:
      image: ${{ vars.BOX_IMAGE }}
      # The runner's own user, who owns the workspace.
      options: --user 1001
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Run the agent
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          TASK: ${{ inputs.task }}
        # The runner would obey a line of the agent's that starts with ::, were it not told to stop.
        run: |
          token=$(cat /proc/sys/kernel/random/uuid)
          echo "::stop-commands::$token"
          trap 'echo "::$token::"' EXIT
          box run claude -- -p "$TASK"
      - name: Collect the changes and the decisions
        if: always()
        run: |
          mkdir -p "$RUNNER_TEMP/result"
          box log claude --json >"$RUNNER_TEMP/result/decisions.jsonl"
          git add --all
          git diff --binary --cached "$GITHUB_SHA" >"$RUNNER_TEMP/result/changes.patch"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: result
          path: ${{ runner.temp }}/result
