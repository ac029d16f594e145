# The image that rayjob.yaml names. Build it from the project's root: docker build --file deploy/Dockerfile .
FROM rayproject/ray:2.61.0-py311-gpu
WORKDIR /home/ray/pcct-ray
COPY --chown=ray pyproject.toml constraints.txt README.md LICENSE ./
COPY --chown=ray pcct_ray pcct_ray
COPY --chown=ray jobs jobs
RUN pip install --no-cache-dir --constraint constraints.txt '.[openai,stanza]'
