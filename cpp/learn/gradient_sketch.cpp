#include "learn/gradient_sketch.hpp"

#include <cmath>
#include <numeric>

namespace sapwood {

// The weights are uniform draws, since random signs would often cancel two targets that are alike.
// Under softmax a row's gradients sum to 0, so the weights are centred. Its Hessians lie in a few
// classes, so they are summed, where those of other losses are averaged.
std::vector<Gradient> random_projection(const Objective& objective, RandomKey key) {
  const auto outputs = static_cast<double>(objective.outputs());
  const bool is_softmax = objective.link == Link::kSoftmax;
  std::vector<double> draws(objective.outputs());
  for (uint32_t k = 0; k < draws.size(); ++k) draws[k] = key.draw(k) + 0.5 - 0x1p31;
  const double centre = is_softmax ? std::accumulate(draws.begin(), draws.end(), 0.0) / outputs : 0;
  double squares = 0;
  for (const double draw : draws) squares += (draw - centre) * (draw - centre);
  const double scale = std::sqrt(outputs / larger(squares, 1.0));
  const auto of_hessians = static_cast<float>(is_softmax ? 1 : 1 / outputs);
  std::vector<Gradient> weights;
  for (const double draw : draws)
    weights.push_back({static_cast<float>((draw - centre) * scale), of_hessians});
  return weights;
}

}  // namespace sapwood
