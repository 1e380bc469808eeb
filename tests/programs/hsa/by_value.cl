// Takes its pointers inside a structure, as the kernels of C++ frameworks do.
typedef struct {
  uint count;
  global uint* words;
} View;

kernel void add_one(View view) {
  if (get_global_id(0) < view.count) ++view.words[get_global_id(0)];
}
