// A function for each way to return a value. What it returns follows the arrow.

#define RETURNS extern "C" __attribute__((noinline))

struct Mixed { double real; int whole; };
struct Floats { float x, y, z; };
struct Shared { float real; char letter; };
struct Words { long first, second; };
struct Large { long words[3]; };
struct __attribute__((packed)) Packed { char letter; int whole; };
struct Bits { unsigned low : 3, high : 9; };
struct Extended { long double real; };
union Either { double real; long whole; };
struct Owning { int handle; ~Owning() { __asm__ volatile(""); } };
struct Wrapper { Owning inner; };
struct Defaulted { int handle; ~Defaulted() = default; };
typedef float Lanes __attribute__((vector_size(16)));

RETURNS void stop_here() { __asm__ volatile(""); }

RETURNS short small() { return -3; }                           // => -3
RETURNS bool truth() { return true; }                          // => true
RETURNS __int128 vast() { return -((__int128)1 << 64); }       // => -18446744073709551616
RETURNS float single() { return 1.5f; }                        // => 1.5
RETURNS long double extended() { return 2.25L; }               // => 2.25
RETURNS _Complex double turned() { return {1, 2}; }            // => 1 + 2i
RETURNS _Complex long double wide() { return {3, 4}; }         // => 3 + 4i
RETURNS Lanes lanes() { return Lanes{1, 2, 3, 4}; }            // => {1, 2, 3, 4}
RETURNS Mixed mixed() { return {0.5, 7}; }                     // => {real = 0.5, whole = 7}
RETURNS Floats floats() { return {1, 2, 3}; }                  // => {x = 1, y = 2, z = 3}
RETURNS Shared shared() { return {1, 'a'}; }                   // => {real = 1, letter = 97 'a'}
RETURNS Words words() { return {1, -2}; }                      // => {first = 1, second = -2}
RETURNS Large large() { return {{1, 2, 3}}; }                  // => {words = {1, 2, 3}}
RETURNS Packed packed() { return {'b', 5}; }                   // => {letter = 98 'b', whole = 5}
RETURNS Bits bits() { return {5, 300}; }                       // => {low = 5, high = 300}
RETURNS Extended wrapped() { return {8.5L}; }                  // => {real = 8.5}
RETURNS Either either() { return {2}; }                        // => {real = 2, whole = 4611686018427387904}
RETURNS Wrapper owning() { return {{11}}; }                    // => {inner = {handle = 11}}
RETURNS Defaulted defaulted() { return {12}; }                 // => {handle = 12}

int main() {
    stop_here();
    small(), truth(), vast(), single(), extended(), turned(), wide(), lanes(), mixed(), floats();
    shared(), words(), large(), packed(), bits(), wrapped(), either(), owning(), defaulted();
}
