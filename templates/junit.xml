<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
<testsuite name="ciccada recheck of CUDA {{ build }}" tests="{{ tests | length }}" failures="{{ tests | selectattr("verdict", "eq", "failure") | list | length }}" errors="0" skipped="{{ tests | selectattr("verdict", "eq", "skipped") | list | length }}">
{%- for test in tests %}
<testcase classname="{{ test.class }}" name="{{ test.id }}">{% if test.verdict %}<{{ test.verdict }} message="{{ test.message }}"/>{% endif %}<system-out>{{ test.message }}</system-out></testcase>
{%- endfor %}
</testsuite>
</testsuites>
