kernel void invert_image(write_only image2d_t to, read_only image2d_t from) {
  const int2 at = (int2)(get_global_id(0), get_global_id(1));
  write_imageui(to, at, 255 - read_imageui(from, at));
}

kernel void sample_image(global float* to, read_only image2d_t from, sampler_t sampler, float x, float step, float y) {
  const size_t i = get_global_id(0);
  to[i] = read_imagef(from, sampler, (float2)(x + step * i, y)).x;
}

// Samples at the centre of each texel, or halfway to the next one in depth.
kernel void sample_volume(global float4* to, read_only image3d_t from, sampler_t sampler, float z) {
  const int i = get_global_id(0), width = get_image_width(from), height = get_image_height(from);
  to[i] = read_imagef(from, sampler, (float4)(i % width + 0.5f, i / width % height + 0.5f, i / width / height + z, 0));
}
