add_library(hsarr_model STATIC
  finding.cpp
  hostcall_listeners.cpp
  idle_sightings.cpp
  job.cpp
  lifetimes.cpp
  object_histories.cpp
  open_job.cpp
  open_waits.cpp
  order/ordering.cpp
  order/place_set.cpp
  order/signal_model.cpp
  order/work_model.cpp
  progress.cpp
  rank.cpp
  submission.cpp
  trace_state.cpp
  walk.cpp)
target_link_libraries(hsarr_model PUBLIC hsarr_format)
