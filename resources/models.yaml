# Shapes that `model` can name, by workload. Their weights are seeded random numbers.
# A shape's values are part of a run's id, so add a new name rather than edit one.
llm:
  # Wattathlon's own sizes, for a CPU and for a small GPU.
  llama-tiny: {layers: 4, width: 256, heads: 8, kv_heads: 2, ffn_width: 768, vocabulary: 8192}
  llama-400m: {layers: 24, width: 1024, heads: 16, kv_heads: 4, ffn_width: 3584, vocabulary: 32000}
  # Meta's Llama 2 and 3.1, as the Cerebras Model Zoo has them. For 405B it has 16 KV heads, and Meta 8.
  # `context_tokens` is the longest sequence that Meta's model takes. It only bounds a study, and is in no id.
  llama-2-7b:
    {layers: 32, width: 4096, heads: 32, kv_heads: 32, ffn_width: 11008, vocabulary: 32000, context_tokens: 4096}
  llama-3.1-8b:
    {layers: 32, width: 4096, heads: 32, kv_heads: 8, ffn_width: 14336, vocabulary: 128256, context_tokens: 131072}
  llama-3.1-70b:
    {layers: 80, width: 8192, heads: 64, kv_heads: 8, ffn_width: 28672, vocabulary: 128256, context_tokens: 131072}
  llama-3.1-405b:
    {layers: 126, width: 16384, heads: 128, kv_heads: 8, ffn_width: 53248, vocabulary: 128256, context_tokens: 131072}
training:
  resnet-tiny: {width: 16, blocks_per_stage: 1, classes: 10, image_size: 64}
  # He et al., "Deep Residual Learning for Image Recognition": 11,689,512 parameters.
  resnet-18: {width: 64, blocks_per_stage: 2, classes: 1000, image_size: 224}
  # Each model below has a size for a CPU, which is Wattathlon's own. Learning rates are its own too.
  # He et al.: 25,557,032 parameters.
  resnet-50: {architecture: resnet-bottleneck, layers: 50, width: 64, classes: 1000, image_size: 224}
  resnet-50-tiny: {architecture: resnet-bottleneck, blocks_per_stage: 1, width: 8, classes: 10, image_size: 64}
  # Sandler et al., "MobileNetV2: Inverted Residuals and Linear Bottlenecks": 3,504,872 parameters.
  mobilenet-v2: {architecture: mobilenet-v2, width_scale: 1.0, classes: 1000, image_size: 224, dropout: 0.2}
  mobilenet-tiny:
    {architecture: mobilenet-v2, width_scale: 0.25, classes: 10, image_size: 64, optimiser: adamw, learning_rate: 0.002}
  # Tan and Le, "EfficientNet: Rethinking Model Scaling for Convolutional Neural Networks": 5,288,548 parameters.
  efficientnet-b0:
    {architecture: efficientnet, width_scale: 1.0, depth_scale: 1.0, classes: 1000, image_size: 224, dropout: 0.2}
  efficientnet-tiny:
    {architecture: efficientnet, width_scale: 0.25, depth_scale: 0.25, classes: 10, image_size: 64, optimiser: adamw,
     learning_rate: 0.002}
  # Devlin et al., "BERT": 109,514,298 and 335,174,458 parameters, with the head for masked tokens.
  bert-base:
    {architecture: bert, layers: 12, width: 768, heads: 12, ffn_width: 3072, vocabulary: 30522, context_tokens: 512,
     sequence_tokens: 128, dropout: 0.1, optimiser: adamw, learning_rate: 0.0001}
  bert-large:
    {architecture: bert, layers: 24, width: 1024, heads: 16, ffn_width: 4096, vocabulary: 30522, context_tokens: 512,
     sequence_tokens: 128, dropout: 0.1, optimiser: adamw, learning_rate: 0.0001}
  bert-tiny:
    {architecture: bert, layers: 2, width: 64, heads: 2, ffn_width: 256, vocabulary: 512, context_tokens: 512,
     sequence_tokens: 64, optimiser: adamw, learning_rate: 0.002}
  # Radford et al., "Language Models are Unsupervised Multitask Learners": 124,439,808 parameters.
  gpt2:
    {architecture: gpt2, layers: 12, width: 768, heads: 12, ffn_width: 3072, vocabulary: 50257, context_tokens: 1024,
     sequence_tokens: 1024, dropout: 0.1, optimiser: adamw, learning_rate: 0.0001}
  gpt2-tiny:
    {architecture: gpt2, layers: 2, width: 64, heads: 2, ffn_width: 256, vocabulary: 512, context_tokens: 1024,
     sequence_tokens: 64, optimiser: adamw, learning_rate: 0.002}
  # Zhang et al., "TinyLlama: An Open-Source Small Language Model": 1,100,048,384 parameters.
  llama-1.1b:
    {architecture: llama, layers: 22, width: 2048, heads: 32, kv_heads: 4, ffn_width: 5632, vocabulary: 32000,
     sequence_tokens: 2048, optimiser: adamw, learning_rate: 0.0001}
  llama-micro:
    {architecture: llama, layers: 2, width: 64, heads: 4, kv_heads: 2, ffn_width: 192, vocabulary: 512,
     sequence_tokens: 64, optimiser: adamw, learning_rate: 0.002}
  # The factorised prior of Ballé et al., "Variational Image Compression with a Scale Hyperprior": 2,997,571 parameters.
  autoencoder:
    {architecture: autoencoder, width: 128, latent_width: 192, image_size: 256, optimiser: adamw, learning_rate: 0.0001}
  autoencoder-tiny:
    {architecture: autoencoder, width: 16, latent_width: 24, image_size: 64, optimiser: adamw, learning_rate: 0.002}
