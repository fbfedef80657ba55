/* The entry points for sharing with OpenGL and EGL, which we lack. Each one refuses. */
#include "client/opencl/absent_features.h"
#include "client/opencl/platform/debug.h"
#include "proto/base/util.h"

cl_int clGetGLContextInfoKHR(UNUSED const cl_context_properties *properties,
                             UNUSED cl_gl_context_info param_name, UNUSED size_t param_value_size,
                             UNUSED void *param_value, UNUSED size_t *param_value_size_ret)
{
    debug_print("sharing with OpenGL is not supported");
    return CL_INVALID_OPERATION;
}

cl_mem clCreateFromGLBuffer(cl_context context, UNUSED cl_mem_flags flags, UNUSED cl_GLuint bufobj,
                            cl_int *errcode_ret)
{
    return object_or_error(NULL, absent_refuse(context, OBJECT_CONTEXT, CL_INVALID_CONTEXT),
                           errcode_ret);
}

cl_mem clCreateFromGLTexture(cl_context context, UNUSED cl_mem_flags flags, UNUSED cl_GLenum target,
                             UNUSED cl_GLint miplevel, UNUSED cl_GLuint texture,
                             cl_int *errcode_ret)
{
    return object_or_error(NULL, absent_refuse(context, OBJECT_CONTEXT, CL_INVALID_CONTEXT),
                           errcode_ret);
}

cl_mem clCreateFromGLTexture2D(cl_context context, UNUSED cl_mem_flags flags,
                               UNUSED cl_GLenum target, UNUSED cl_GLint miplevel,
                               UNUSED cl_GLuint texture, cl_int *errcode_ret)
{
    return object_or_error(NULL, absent_refuse(context, OBJECT_CONTEXT, CL_INVALID_CONTEXT),
                           errcode_ret);
}

cl_mem clCreateFromGLTexture3D(cl_context context, UNUSED cl_mem_flags flags,
                               UNUSED cl_GLenum target, UNUSED cl_GLint miplevel,
                               UNUSED cl_GLuint texture, cl_int *errcode_ret)
{
    return object_or_error(NULL, absent_refuse(context, OBJECT_CONTEXT, CL_INVALID_CONTEXT),
                           errcode_ret);
}

cl_mem clCreateFromGLRenderbuffer(cl_context context, UNUSED cl_mem_flags flags,
                                  UNUSED cl_GLuint renderbuffer, cl_int *errcode_ret)
{
    return object_or_error(NULL, absent_refuse(context, OBJECT_CONTEXT, CL_INVALID_CONTEXT),
                           errcode_ret);
}

cl_event clCreateEventFromGLsyncKHR(cl_context context, UNUSED cl_GLsync sync, cl_int *errcode_ret)
{
    return object_or_error(NULL, absent_refuse(context, OBJECT_CONTEXT, CL_INVALID_CONTEXT),
                           errcode_ret);
}

cl_int clGetGLObjectInfo(cl_mem memobj, UNUSED cl_gl_object_type *gl_object_type,
                         UNUSED cl_GLuint *gl_object_name)
{
    return absent_refuse(memobj, OBJECT_BUFFER, CL_INVALID_GL_OBJECT);
}

cl_int clGetGLTextureInfo(cl_mem memobj, UNUSED cl_gl_texture_info param_name,
                          UNUSED size_t param_value_size, UNUSED void *param_value,
                          UNUSED size_t *param_value_size_ret)
{
    return absent_refuse(memobj, OBJECT_BUFFER, CL_INVALID_GL_OBJECT);
}

cl_int clEnqueueAcquireGLObjects(cl_command_queue command_queue, UNUSED cl_uint num_objects,
                                 UNUSED const cl_mem *mem_objects,
                                 UNUSED cl_uint num_events_in_wait_list,
                                 UNUSED const cl_event *event_wait_list, UNUSED cl_event *event)
{
    return absent_refuse(command_queue, OBJECT_QUEUE, CL_INVALID_CONTEXT);
}

cl_int clEnqueueReleaseGLObjects(cl_command_queue command_queue, UNUSED cl_uint num_objects,
                                 UNUSED const cl_mem *mem_objects,
                                 UNUSED cl_uint num_events_in_wait_list,
                                 UNUSED const cl_event *event_wait_list, UNUSED cl_event *event)
{
    return absent_refuse(command_queue, OBJECT_QUEUE, CL_INVALID_CONTEXT);
}

cl_mem clCreateFromEGLImageKHR(cl_context context, UNUSED CLeglDisplayKHR egldisplay,
                               UNUSED CLeglImageKHR eglimage, UNUSED cl_mem_flags flags,
                               UNUSED const cl_egl_image_properties_khr *properties,
                               cl_int *errcode_ret)
{
    return object_or_error(NULL, absent_refuse(context, OBJECT_CONTEXT, CL_INVALID_OPERATION),
                           errcode_ret);
}

cl_event clCreateEventFromEGLSyncKHR(cl_context context, UNUSED CLeglSyncKHR sync,
                                     UNUSED CLeglDisplayKHR display, cl_int *errcode_ret)
{
    return object_or_error(NULL, absent_refuse(context, OBJECT_CONTEXT, CL_INVALID_OPERATION),
                           errcode_ret);
}

cl_int clEnqueueAcquireEGLObjectsKHR(cl_command_queue command_queue, UNUSED cl_uint num_objects,
                                     UNUSED const cl_mem *mem_objects,
                                     UNUSED cl_uint num_events_in_wait_list,
                                     UNUSED const cl_event *event_wait_list, UNUSED cl_event *event)
{
    return absent_refuse(command_queue, OBJECT_QUEUE, CL_INVALID_OPERATION);
}

cl_int clEnqueueReleaseEGLObjectsKHR(cl_command_queue command_queue, UNUSED cl_uint num_objects,
                                     UNUSED const cl_mem *mem_objects,
                                     UNUSED cl_uint num_events_in_wait_list,
                                     UNUSED const cl_event *event_wait_list, UNUSED cl_event *event)
{
    return absent_refuse(command_queue, OBJECT_QUEUE, CL_INVALID_OPERATION);
}
