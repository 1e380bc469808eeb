// list_and_replay TRACE [FLAG...]: lists a trace's dispatches, and replays it with the flags of `hsarr replay`.
#include <hsarr/replay.h>
#include <hsarr/trace.h>

#include <iostream>

int main(int argc, char** argv) {
  if (argc < 2) {
    std::cerr << "Usage: list_and_replay TRACE [FLAG...]\n";
    return 2;
  }
  try {
    hsarr::read_trace(argv[1], [](const hsarr::DispatchInfo& dispatch) {
      std::cout << dispatch.number << ' ' << dispatch.kernel << ", " << dispatch.grid[0] << " work-items wide\n";
    });
    const hsarr::ReplayInfo replay = hsarr::replay_trace(argv[1], {argv + 2, argv + argc});
    std::cout << replay.outcome << ' ' << replay.message << '\n';
    return replay.outcome == "match" ? 0 : 1;
  } catch (const hsarr::Error& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
