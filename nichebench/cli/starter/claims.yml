name: claims
on: [push, pull_request]
permissions:
  contents: read
jobs:
  claims:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with: { python-version: "3.11" }
      - run: pip install -r FOLDER/requirements.txt
      - run: pytest FOLDER -n auto
      - if: always()
        run: nichebench report .nichebench/report >> "$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: report-${{ strategy.job-index }} # unique for each job of a matrix
          path: .nichebench/report
          include-hidden-files: true
