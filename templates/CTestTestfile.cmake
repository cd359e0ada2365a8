# Run with: NVCC=/path/to/nvcc ctest --test-dir THIS_FOLDER
# A test fails if its bug shows, passes if its case works, and is skipped if repro.sh cannot tell.
# The first test keeps a missing compiler from giving a suite in which nothing fails.
add_test(nvcc sh -c [["${NVCC:-nvcc}" --version]])
{%- for name, finding in rows %}
add_test({{ name }} sh -c [[sh "$0"; case $? in 0) exit 1 ;; 1) exit 0 ;; *) exit 2 ;; esac]] {{ name }}/repro.sh)
set_tests_properties({{ name }} PROPERTIES SKIP_RETURN_CODE 2 LABELS "{{ finding.stage }};{{ finding.kind }};{{ finding.state }}")
{%- endfor %}
