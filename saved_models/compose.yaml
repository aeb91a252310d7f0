services:
  serving:
    # Keep this at the minor version of the TensorFlow that exports.
    image: tensorflow/serving:2.21.0
    platform: linux/amd64 # Its only build. An Arm Mac emulates it.
    entrypoint: [sh, /models/serve.sh]
    command:
      - --port=8500
      - --rest_api_port=8501
      - --model_config_file_poll_wait_seconds=5
    ports:
      # TF Serving has no authentication, so only this machine may reach it.
      - 127.0.0.1:8500:8500 # gRPC
      - 127.0.0.1:8501:8501 # REST
    volumes:
      - .:/models:ro
    restart: unless-stopped
