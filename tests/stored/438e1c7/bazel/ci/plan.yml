PLATFORMS:
  cpu: {}
SUITES:
  toy:
    platforms: {cpu: {pipelines: [ci]}}
    runner: python
    format: json
    compare: timing
    workloads:
      files: {runner: sh, args: [ci/say.sh, ci/new], data: [ci/say.sh, ci/new]}
      target: {runner: ':say', args: [ci/new.built], data: [':new_built']}
      wheels: {args: [-m, kernel], wheels: ['kernel-{version}-py3-none-any.whl']}
      control_target: {runner: ':new_program', control: ':old_program'}
      control_wheels:
        args: [-m, kernel]
        wheels: ['kernel-{version}-py3-none-any.whl']
        control: {package: ':old_wheel'}
