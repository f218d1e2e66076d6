"""The loops of the manual, with the real SDKs. `answer` gives the results for a reply."""

import anthropic
import openai


def chat(server, tools, answer):
    messages = [{"role": "user", "content": "Go."}]
    with openai.OpenAI(base_url=server.openai_url, api_key="test") as client:
        while True:
            reply = client.chat.completions.create(model="m", messages=messages, tools=tools)
            if not (results := answer(reply)):
                return reply.choices[0].message.content
            messages += [reply.choices[0].message, *results]


def responses(server, tools, answer):
    items = [{"role": "user", "content": "Go."}]
    with openai.OpenAI(base_url=server.openai_url, api_key="test") as client:
        while True:
            reply = client.responses.create(model="m", input=items, tools=tools)
            if not (results := answer(reply)):
                return reply.output_text
            items += [*reply.output, *results]


def claude(server, tools, answer):
    messages = [{"role": "user", "content": "Go."}]
    with anthropic.Anthropic(base_url=server.anthropic_url, api_key="test") as client:
        while True:
            reply = client.messages.create(model="m", max_tokens=99, messages=messages, tools=tools)
            if not (results := answer(reply)):
                return reply.content[0].text
            messages += [{"role": "assistant", "content": reply.content}, *results]


LOOPS = {"openai": chat, "openai-responses": responses, "anthropic": claude}
REFUSALS = (openai.BadRequestError, anthropic.BadRequestError)
