// A small application that routes a support ticket. It makes its own call to the model.

const SYSTEM_PROMPT = `
Route the support ticket to billing, shipping or technical.
Reply with the name of the queue alone.
`;

export async function route(ticket: string, system = SYSTEM_PROMPT): Promise<{ queue: string; reply: string }> {
  const response = await fetch(`${process.env.OPENAI_BASE_URL ?? "https://api.openai.com/v1"}/chat/completions`, {
    method: "POST",
    headers: { "Content-Type": "application/json", Authorization: `Bearer ${process.env.OPENAI_API_KEY}` },
    body: JSON.stringify({
      model: "gpt-6-luna",
      messages: [
        { role: "system", content: system },
        { role: "user", content: ticket },
      ],
    }),
  });
  if (!response.ok) throw new Error(`The model answered ${response.status}: ${await response.text()}`);
  const reply: string = (await response.json()).choices[0].message.content;
  return { queue: reply.trim().toLowerCase(), reply };
}
