// Chooses the terms whose presence trees may split on, by forward selection.
//
// The choice sees every row's target, including those that are later held out. So a term must be
// more strongly associated with a response than chance would make any of the candidates.
#pragma once

#include "train/text_responses.hpp"
#include "train/text_vocabulary.hpp"

namespace sapwood::train {

// The most telling first. Each adds something to those before it.
std::vector<uint32_t> telling_words(Context& context, const TextSample& sample,
                                    const TextFeatures& vocabulary, const TermMatrix& matrix,
                                    std::vector<Response> responses);

}  // namespace sapwood::train
