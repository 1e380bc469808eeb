#include "capture/memory/slices.h"

namespace hsarr::capture {
namespace {

constexpr uint64_t kLeastReach = 512 * kKiB;
constexpr uint64_t kLargestElement = 16;  // A number may count elements of this size.
constexpr uint64_t kStreakToTrust = 5;

bool is_time_for_precaution(uint64_t streak) { return streak == 16 || streak == 64 || streak % 256 == 0; }

}  // namespace

void Slices::add_user(const WatchedOperation& kernel) {
  if (users_.empty() || users_.back().operation != kernel.number)
    users_.push_back({kernel.queue, kernel.number, kernel.kernel_object, {}});
}

void Slices::forget_finished(const Work& work) {
  if (users_.empty()) return;
  std::erase_if(users_, [&, latest = users_.back().operation](const User& user) {
    if (user.operation == latest || work.is_unfinished(user.queue, user.operation)) return false;
    for (const Range slice : user.slices.within()) claim(slice);
    return true;
  });
}

uint64_t Slices::reach(const Use& use, uint64_t pool_size) const {
  uint64_t reach = kLeastReach;
  for (const uint64_t number : use.numbers) {
    if (number <= pool_size) reach = std::max(reach, number * kLargestElement);
  }
  // A slice may be as long as the step from the last one.
  const auto habit = habits_.find(users_.back().kernel_object);
  if (habit == habits_.end() || habit->second.pointers.size() != use.pointers.size()) return reach;
  for (size_t i = 0; i < use.pointers.size(); ++i) {
    const auto [lower, higher] = std::minmax(use.pointers[i], habit->second.pointers[i]);
    reach = std::max(reach, higher - lower);
  }
  return reach;
}

bool Slices::judge(const Use& use, RangeSet slices) {
  User& user = users_.back();
  Habit& habit = habits_[user.kernel_object];
  const bool have_moved = std::ranges::equal(use.pointers, habit.pointers, std::not_equal_to());
  const bool has_input =
      std::ranges::any_of(use.pointers, [&](uint64_t pointer) { return input_.overlaps(Range::of(pointer, 1)); });
  habit = {use.pointers, have_moved && has_input ? habit.streak + 1 : 0};
  user.slices = std::move(slices);
  user.keeps_to_them = habit.streak >= kStreakToTrust;
  return user.keeps_to_them && is_time_for_precaution(habit.streak);
}

void Slices::note_change(Range bytes, bool may_be_input) {
  unclaimed_.add(bytes);
  if (may_be_input) input_.add(bytes.widened(kPageSize));
}

bool Slices::has_stray_change() {
  for (const Range slice : in_use().within()) claim(slice);
  return !unclaimed_.empty();
}

RangeSet Slices::in_use() const {
  RangeSet all;
  for (const User& user : users_) {
    for (const Range slice : user.slices.within()) all.add(slice);
  }
  return all;
}

bool Slices::suffice() const { return !users_.empty() && std::ranges::all_of(users_, &User::keeps_to_them); }

}  // namespace hsarr::capture
