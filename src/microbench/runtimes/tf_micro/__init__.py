"""TensorFlow Lite Micro, as upstream, Arduino, the Pico SDK and chip vendors lay it out."""
