PLATFORMS:
  cpu: {}
SUITES:
  toy:
    platforms: {cpu: {pipelines: [ci]}}
    runner: sh
    format: json
    compare: timing
    workloads:
      baseline: {args: [say.sh, new/time], data: [say.sh, new]}
      file: {args: [say.sh, new/time], data: [say.sh, new, old], control: {args: [say.sh, old/time]}}
      folder:
        args: [-c, 'sh say.sh $KERNELS/time']
        data: [say.sh, new, old]
        env: {KERNELS: new}
        control: {env: {KERNELS: old}}
      switch: {args: [switch.sh], data: [switch.sh], env: {TIME: 12}, control: {env: {TIME: 10}}}
      package:
        runner: python
        args: [-m, kernel]
        wheels: ['kernel-{version}-py3-none-any.whl']
        control: {package: wheels/kernel-1.0-py3-none-any.whl}
      named: {args: [named.sh, '{results}'], data: [named.sh], outputs: yes, compare: outputs}
      bench: {args: [bench.sh], data: [bench.sh], format: bench}
