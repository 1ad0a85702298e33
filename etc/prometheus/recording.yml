# Compares each GPU, and each host, with the others of its model. A daemon cannot see that its whole node is slow.
groups:
  - name: gpupulse-fleet
    rules:
      - record: gpu:gpupulse_undisturbed:info
        expr: >
          max by (instance, UUID, model) (gpupulse_gpu_info)
          and on (instance, UUID) gpupulse_gpu_disturbed == 0

      # Memory is taken as a share of the limit, since the memory-bound size differs between models. The other rates
      # follow the SM clock, so they are left out where someone has capped it.
      - record: gpu_check:gpupulse_rate:undisturbed
        expr: >
          (
            gpupulse_gpu_limit_ratio{check="memory"}
            or (
              sum without (precision) (label_replace(gpupulse_fma_flops_per_second, "check", "$1", "precision", "(.+)"))
              or label_replace(gpupulse_tensor_flops_per_second, "check", "tensor", "", "")
            ) unless on (instance, UUID) gpupulse_gpu_finding{check=~"power_cap|clock_cap"}
          )
          * on (instance, UUID) group_left (model) gpu:gpupulse_undisturbed:info

      # The best of an hour ignores a bad round, outlasts a short job, and shows a repair at once. Ten samples are more
      # than one round can leave behind.
      - record: gpu_check:gpupulse_rate:best1h
        expr: >
          max_over_time(gpu_check:gpupulse_rate:undisturbed[1h])
          and count_over_time(gpu_check:gpupulse_rate:undisturbed[1h]) >= 10

      - record: model_check:gpupulse_rate:median
        expr: quantile by (model, check) (0.5, gpu_check:gpupulse_rate:best1h)

      - record: gpu_check:gpupulse_rate:fleet_ratio
        expr: gpu_check:gpupulse_rate:best1h / on (model, check) group_left model_check:gpupulse_rate:median

      # Launching is mostly the host's work, so a host is judged by its median GPU.
      - record: instance_model:gpupulse_launch_round_trip_seconds:median
        expr: >
          quantile without (gpu, UUID) (0.5,
            gpupulse_launch_round_trip_seconds * on (instance, UUID) group_left (model) gpu:gpupulse_undisturbed:info
          )

      - record: instance_model:gpupulse_launch_round_trip_seconds:best1h
        expr: >
          min_over_time(instance_model:gpupulse_launch_round_trip_seconds:median[1h])
          and count_over_time(instance_model:gpupulse_launch_round_trip_seconds:median[1h]) >= 10

      - record: instance_model:gpupulse_launch_round_trip_seconds:fleet_ratio
        expr: >
          instance_model:gpupulse_launch_round_trip_seconds:best1h
          / on (model) group_left
          quantile by (model) (0.5, instance_model:gpupulse_launch_round_trip_seconds:best1h)

      # A GPU that has never been probed counts from the daemon's start.
      - record: gpu:gpupulse_last_success:age_seconds
        expr: >
          time() - (
            gpupulse_last_success_timestamp_seconds
            or 0 * sum without (state) (gpupulse_gpu_health) + on (job, instance) group_left process_start_time_seconds
          )
